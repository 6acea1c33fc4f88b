"""The pairwise model for per-site counts."""
