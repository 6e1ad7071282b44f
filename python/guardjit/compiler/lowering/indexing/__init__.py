"""Reading and writing arrays by subscript.

Importing the package enters its handlers in the table.
"""

from guardjit.compiler.lowering.indexing import assignment, reading

__all__ = ["assignment", "reading"]
