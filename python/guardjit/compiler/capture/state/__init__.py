"""The state of a path through the function, and the machine that handlers work with."""
