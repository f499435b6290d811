"""Loads and saves models, and places them on devices and ranks."""
