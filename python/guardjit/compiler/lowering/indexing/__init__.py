"""Reading and writing arrays by subscript."""
