"""Passes that give arrays their memory and place retains and releases."""
