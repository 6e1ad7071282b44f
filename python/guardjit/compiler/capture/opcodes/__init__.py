"""The handlers of instructions, by topic."""
