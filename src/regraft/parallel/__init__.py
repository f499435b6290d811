"""Finds out which sentences translate each other, with nothing but the text itself to learn from."""
