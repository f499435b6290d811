"""The kinds of file that `regraft translate` fills in."""
