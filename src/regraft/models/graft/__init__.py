"""Builds the child's embedding rows from the parent's."""
