"""Reductions, moments and matrix products."""
