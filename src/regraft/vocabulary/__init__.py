"""Reads, learns and writes vocabularies and their tokenizers."""
