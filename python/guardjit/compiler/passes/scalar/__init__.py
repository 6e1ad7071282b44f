"""Passes over control flow, checks and single numbers."""
