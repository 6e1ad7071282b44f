"""Functions, closures and the other things that exist to be called."""
