"""Modules, classes and `super`, which have their own rules for attributes."""
