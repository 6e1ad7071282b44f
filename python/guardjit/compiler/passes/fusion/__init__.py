"""Passes that gather array operations into kernels."""
