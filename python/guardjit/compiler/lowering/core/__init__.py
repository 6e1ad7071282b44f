"""What every handler is built from: operands, options, broadcasting, layout and ufuncs."""
