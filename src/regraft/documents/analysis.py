"""Counts what there is to translate, as translators' tools do: by what the memory has for each segment."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from regraft.documents.document import Message
from regraft.documents.json_layout import prose_of
from regraft.realtext.memory import BANDS, Memory
from regraft.realtext.scripts import WORD

TRANSLATED, EXACT, REPETITIONS, NEW = "translated", "exact", "repetitions", "new"
NEAR = {least: f"near {least:.0%} or more" for least in reversed(BANDS[1:])}
KINDS = (TRANSLATED, EXACT, *NEAR.values(), REPETITIONS, NEW)


@dataclass
class Counts:
    segments: Counter[str] = field(default_factory=Counter)
    words: Counter[str] = field(default_factory=Counter)

    def add(self, kind: str, text: str) -> None:
        self.segments[kind] += 1
        self.words[kind] += len(WORD.findall(prose_of(text)))

    def as_record(self) -> dict[str, dict[str, int]]:
        return {kind: {"segments": self.segments[kind], "words": self.words[kind]} for kind in KINDS}


class Analysis:
    """A repetition is a segment that has come before, in any file, and that has no exact match."""

    def __init__(self) -> None:
        self.total, self.files = Counts(), dict[str, Counts]()
        self.for_the_model: dict[str, None] = {}
        """The distinct texts that the memory cannot give."""

    def add(self, file: str, done: Iterable[str], messages: Iterable[Message], memory: Memory) -> None:
        counts = self.files.setdefault(file, Counts())
        found = [(TRANSLATED, text) for text in done]
        for kind, text in found + [(self._kind_of(each, memory), each.text) for each in messages if each.text.strip()]:
            counts.add(kind, text)
            self.total.add(kind, text)

    def _kind_of(self, message: Message, memory: Memory) -> str:
        if memory.exact(message.text, message.context):
            return EXACT
        if message.text in self.for_the_model:
            return REPETITIONS
        self.for_the_model[message.text] = None
        near = memory.near(message.text)
        return next(kind for least, kind in NEAR.items() if near.similarity >= least) if near else NEW
