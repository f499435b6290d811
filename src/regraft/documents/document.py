"""What every kind of file that `regraft translate` fills has in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from regraft.config.read_options import ReadOptions
from regraft.realtext.syntax import PLAIN, Syntax
from regraft.realtext.translation import Approved, Request, Translation

if TYPE_CHECKING:
    from regraft.realtext.memory import Memory

TRANSLATED = "already translated"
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
    syntax: Syntax = PLAIN
    context: str = ""
    width: int | None = None
    """The most characters that its translation may have."""

    @property
    def request(self) -> Request:
        return Request(self.text, self.syntax, self.context)


class Document(ABC):
    """Reads a whole file, and refuses a bad one. `data` has the keys that say how; a language may be None."""

    def __init__(self, path: Path, data: ReadOptions) -> None:
        self.path, self.data = path, data
        self.messages: list[Message] = []
        self.approved: list[Approved] = []
        """The translations that people have made or confirmed in this file. Others of its messages may reuse them."""
        self.done: list[str] = []
        """The sources of the messages that have a translation already, whether it is approved or not."""
        self.skipped: Counter[str] = Counter()
        """Counts the texts that are left as they are, by reasons such as `already translated`."""

    @abstractmethod
    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        """Return the whole file, given a translation for each of `messages`, or None for one that is withheld.

        That leaves its gap, or its source where a gap would break the file.
        """

    def add_changed(self, memory: Callable[[], "Memory"]) -> None:  # noqa: B027
        """Add the messages that hold the translation of an earlier source, in a kind that has such."""

    def merged_into(self, output: Path) -> "Document | None":
        """Return the document to fill instead: all that an earlier `output` holds, and the messages that it lacks.

        Their lines are those of this document. A kind whose messages cannot be found again in an output returns None.
        """
        return None
