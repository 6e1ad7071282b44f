"""Kernels: the nest of loops that runs a group of array operations."""
