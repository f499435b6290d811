"""Reads finished experiments, compares them, and writes their pages."""
