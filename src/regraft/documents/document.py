"""What every kind of file that `regraft translate` fills has in common."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from regraft.config.datasets import DataSet
from regraft.realtext.translation import Translation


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

    def __init__(self, path: Path, data: DataSet) -> None:
        """Read the whole file, and refuse a bad one. `data` has the keys that say how; a language may be None."""

    def filled(self, translations: Sequence[Translation]) -> bytes:
        """Return the whole file, given a translation for each of `messages`."""
