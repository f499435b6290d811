"""Reads the user's files. `reading.read_set` is the way in; each other module knows one format or one concern."""
