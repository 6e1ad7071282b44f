"""Numbers, arrays and NumPy's small objects, and the bridge to `lowering`."""
