"""A translation memory: the pairs that people have approved, of which a translation may reuse one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self, TypedDict

from regraft.base.equal_text import fold
from regraft.base.errors import InputError
from regraft.base.records import RecordFile
from regraft.realtext.about import TrainedDirection
from regraft.realtext.memory_index import MemoryIndex
from regraft.realtext.pair_files import StrPath, read_pairs
from regraft.realtext.translation import Approved

LEAST_SIMILARITY = 0.65
"""Below this, a match gains nothing, and misleads the child into copying what the source does not say."""
BANDS = (0.0, LEAST_SIMILARITY, 0.75, 0.85, 0.95)
"""The least similarity of each band of matches. The first is that of no match."""
MEMORY, SPARE = "memory", "spare"
"""The folder with a child's own memory, in its experiment and in the corpus step, and that of its spare pairs."""


class Contents(TypedDict):
    directions: list[TrainedDirection]
    """The index of each is in a folder that has its place in this list for a name."""


CONTENTS: RecordFile[Contents] = RecordFile("memory.json")


class NearMatch(NamedTuple):
    similarity: float
    pair: Approved


@dataclass(frozen=True)
class Memory:
    """Has a child's `own` pairs, and those that the user has `given`. Of equal matches, the later one wins."""

    own: Sequence[MemoryIndex] = ()
    given: Sequence[MemoryIndex] = ()
    spare: Sequence[MemoryIndex] = ()
    """Further own pairs, which give only exact matches: those that it was not trained on, and outdated ones."""
    held_out: frozenset[str] = frozenset()
    """The folded sources whose pairs are never found."""

    def __len__(self) -> int:
        return sum(map(len, self._all))

    def without(self, sources: Iterable[str]) -> Self:
        """Hide the pairs of these sources, so that a sentence that is trained on or scored never finds itself."""
        return replace(self, held_out=frozenset(map(fold, sources)))

    def with_pairs(self, pairs: Iterable[Approved]) -> Self:
        return replace(self, given=[*self.given, MemoryIndex.of(pairs)])

    def only_given(self) -> Self:
        return replace(self, own=(), spare=())

    def exact(self, source: str, context: str = "") -> Approved | None:
        """The same context counts before all else. Within a file, a message without one then takes a pair without."""
        if self.held_out and fold(source) in self.held_out:
            return None
        ranked = [
            ((bool(context) and pair.context == context, place, pair.context == context, row), pair)
            for place, indexes in enumerate([(*self.own, *self.spare), *zip(self.given)])
            for row, pair in enumerate(pair for index in indexes for pair in index.equal(source))
        ]
        return max(ranked)[1] if ranked else None

    def translations_of(self, source: str) -> set[str]:
        return {pair.target.strip() for index in self._all for pair in index.equal(source)}

    def sources_of(self, targets: Collection[str]) -> dict[str, set[str]]:
        """Return what each of these is the translation of. It reads the whole memory."""
        sources = defaultdict[str, set[str]](set)
        for pair in chain(*self._all) if targets else ():
            if pair.target.strip() in targets:
                sources[pair.target.strip()].add(pair.source.strip())
        return sources

    @property
    def _all(self) -> Sequence[MemoryIndex]:
        return (*self.own, *self.spare, *self.given)

    def near(self, source: str) -> NearMatch | None:
        best = None
        for index in (*self.own, *self.given):
            similar = index.similar(source, best.similarity if best else LEAST_SIMILARITY)
            best = next((NearMatch(*found) for found in similar if fold(found[1].source) not in self.held_out), best)
        return best


def stored_memories(folder: Path) -> list[tuple[TrainedDirection, Memory]]:
    """Open the memory in an experiment's or a corpus step's folder. Those of earlier releases have none."""
    folder /= MEMORY
    if not (folder / CONTENTS).exists():
        return []
    try:
        directions = CONTENTS.read(folder)["directions"]
        return [(direction, load_memory(folder / str(place))) for place, direction in enumerate(directions)]
    except (OSError, ValueError, EOFError):
        raise InputError(f"{folder} is damaged. Copy it again, or delete it to translate without a memory.") from None


def load_memory(folder: Path) -> Memory:
    return Memory(
        [MemoryIndex.load(folder)], spare=[MemoryIndex.load(folder / SPARE)] if (folder / SPARE).exists() else []
    )


def read_memory(path: StrPath, source_lang: str | None, target_lang: str | None) -> MemoryIndex:
    entries = read_pairs("memory", path, source_lang, target_lang)
    return MemoryIndex.of(Approved(each.source.strip(), each.target.strip(), each.context) for each in entries)


def own_memory(folder: Path, languages: Sequence[str], tag: str | None) -> Memory:
    """Return the stored memory of exactly one direction."""
    wanted = {"source": languages[0], "target": languages[1], "tag": tag}
    return next((memory for direction, memory in stored_memories(folder) if direction == wanted), Memory())
