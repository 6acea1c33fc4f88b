"""From an objective to estimates, errors and tests, whatever the evidence at each site."""
