"""From a planned graph to LLVM text, and the tables that the executor needs beside it."""
