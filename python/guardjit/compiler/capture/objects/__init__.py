"""The kinds of object that capture knows, one a file."""
