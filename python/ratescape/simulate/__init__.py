"""Rate processes, and data drawn from them."""
