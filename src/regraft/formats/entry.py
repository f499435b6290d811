"""What every reader yields, and the limits that all of them keep."""

from collections.abc import Sequence
from typing import Any, NamedTuple

LONGEST_RECORD = 1_000_000
"""The most characters in a line, row or record, and the most bytes in a unit of XML or a record of a JSON array."""
DEEPEST = 100
"""The most levels of nesting in JSON and XML."""


LARGEST_DOCUMENT = 100_000_000
"""The most bytes in a file that is held whole."""


class Entry(NamedTuple):
    line: int
    """The line on which the entry starts, or its row's number in a format that has no lines."""
    source: str
    target: str
    skipped: str = ""
    """The reason why the entry is not a usable pair, or "" if it is one."""
    references: Sequence[str] = ()
    """Further translations beside the target."""
    weight: Any = None
    word_weights: Any = None
    context: str = ""
    """What tells a message from others with the same source."""
