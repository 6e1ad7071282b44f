"""When to compile, how hard, and when to give up; the entries into running loops."""
