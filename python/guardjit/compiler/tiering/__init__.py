"""Decides what is worth compiling, and when to give up.

`policy` makes the decisions, from the estimates of `cost_model` and the state of the entry point
in `states`. Every threshold is in `parameters`, and every price in `costs`. This file imports
nothing, so that reading a parameter does not load the compiler.
"""
