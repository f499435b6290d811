"""What every kind of file that `regraft translate` fills has in common."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from regraft.config.read_options import ReadOptions
from regraft.realtext.translation import Translation

ONLY_IN_OUTPUT, DIFFERS_FROM_INPUT = "only in the output", "translated differently in the input"
"""Reasons for which a merge leaves a text of the output as it is."""


class Count(NamedTuple):
    """The placeholder of a plural message's count, and a number that takes the wanted plural form."""

    placeholder: str
    number: int


class Message(NamedTuple):
    """A text that waits for its translation."""

    line: int
    """The line on which it starts, or its row's number in a format that has no lines."""
    text: str
    counted: Count | None = None


class Document(Protocol):
    messages: list[Message]
    skipped: Counter[str]
    """Counts the texts that are left as they are, by reasons such as `already translated`."""

    def __init__(self, path: Path, data: ReadOptions) -> None:
        """Read the whole file, and refuse a bad one. `data` has the keys that say how; a language may be None."""

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        """Return the whole file, given a translation for each of `messages`, or None for one that is withheld.

        That leaves its gap, or its source where a gap would break the file.
        """


@runtime_checkable
class Mergeable(Protocol):
    """A document whose messages can be found again in an output that people have edited."""

    def merged_into(self, output: Path) -> Document:
        """Return the document to fill instead: all that `output` holds, and this one's messages that it lacks.

        The lines of its messages are those of this document.
        """
