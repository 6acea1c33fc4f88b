"""Slow, plain versions of what the kernels compute."""
