"""Tuples, lists, dicts, sets, ranges, slices and strings, each with its own iterator."""
