"""Generators, and the iterators that are built on other iterables."""
