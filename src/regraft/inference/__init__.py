"""Translates with a model, and scores the translations."""
