"""Everyday NumPy code, written with no JIT in mind: one module a field.

A module placed here is found by `catalogue.workloads`. `harness` measures what it registers.
"""
