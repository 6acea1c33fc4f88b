"""The statistical claims, checked by simulation with fixed seeds."""
