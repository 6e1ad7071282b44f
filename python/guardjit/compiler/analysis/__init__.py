"""What passes and code generation ask of a graph. Nothing here changes one."""
