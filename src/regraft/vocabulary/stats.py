"""The vocabulary's figures as the `vocab` step stores them. This module imports nothing heavy."""

from typing import TypedDict


class Coverage(TypedDict):
    """How well one vocabulary fits the text of one side."""

    pieces: int
    pieces_per_word: float
    unknown_share: float
    """The share of the characters, white space aside, that the vocabulary cannot spell."""
    unknown_characters: list[str]
    """The commonest of those characters."""


class SideCoverage(TypedDict):
    parent: Coverage
    child: Coverage
