"""Chooses what to compile in a whole program, from samples of where its time goes.

`selection` makes the decisions. All but `loop_entry` run before anything is hot, so they import
neither NumPy nor the compiler.
"""
