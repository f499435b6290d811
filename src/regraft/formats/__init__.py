"""Reads the user's files. `reading.read_set` is the entry point; each other module has one format or one concern."""
