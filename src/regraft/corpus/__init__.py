"""Cleans and splits sentence pairs, and stores them for the later steps."""
