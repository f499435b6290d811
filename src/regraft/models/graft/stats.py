"""The descriptions of a child's rows as the `remap` step stores them. This module imports nothing heavy."""

from typing import TypedDict

RowOrigin = TypedDict("RowOrigin", {"piece": str, "origin": str, "from": dict[str, float]})
"""How a piece's row was made. `from` has the parent's pieces that weigh most in it, with their weights."""


class RowExample(RowOrigin):
    nearest: list[str]
    """The parent's pieces whose rows are nearest to the new row by cosine similarity."""


class RowCounts(TypedDict):
    kept: int
    added: int
    dropped: int
    origins: dict[str, int]
    """The number of rows that each method made."""
