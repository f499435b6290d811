"""What every reader yields, and the limits that all of them keep."""

from collections.abc import Sequence
from typing import Any, NamedTuple

LONGEST_RECORD = 1_000_000
"""Characters in a line, row or record; bytes in a unit of XML or a record of a JSON array."""
DEEPEST = 100
"""Levels of nesting in JSON and XML."""


class Entry(NamedTuple):
    line: int
    """Where it starts in its file. A row's number, in the formats that have no lines."""
    source: str
    target: str
    skipped: str = ""
    """Why it is no pair."""
    references: Sequence[str] = ()
    """Beside the target."""
    weight: Any = None
    word_weights: Any = None
