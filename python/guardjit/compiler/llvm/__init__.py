"""LLVM as text, and the engine that turns it into machine code."""
