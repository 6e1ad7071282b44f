"""Measures workloads under NumPy, guardjit and its peers, and reports the figures."""
