"""A model's pieces and their ids on both sides, in one form for all families."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from regraft.parents.families import Family
from regraft.vocabulary.segmenter import BYTES, Segmenter

SIDES = ("source", "target")


@dataclass(frozen=True, eq=False)
class Side:
    segmenter: Segmenter
    table: Sequence[str]
    """The token of each row. It may hold more than the segmenter's pieces, and lack some."""
    first: str | None = None
    """The token before the text, such as a language's tag."""

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.table)}

    @cached_property
    def _rows(self) -> list[int | None]:
        return [self.ids.get(piece) for piece in self.segmenter.pieces]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of the text alone, without those of unknown text."""
        return [self._known(encoding.ids) for encoding in self.segmenter.tokenizer.encode_batch(texts)]

    def spell(self, piece: str) -> list[int]:
        """The ids that a piece in this side's notation is split into. No space is put before it."""
        text = piece if self.segmenter.byte_level else unicodedata.normalize("NFKC", piece)
        return [] if piece in BYTES else self._known(part.id for part in self.segmenter.tokenizer.model.tokenize(text))

    def count(self, texts: Sequence[str]) -> tuple[int, Counter[str]]:
        """How many pieces the texts take, and the characters that they lose as unknown, white space aside."""
        pieces, unknown = 0, Counter[str]()
        for text, encoding in zip(texts, self.segmenter.tokenizer.encode_batch(texts), strict=True):
            pieces += len(encoding)
            for index, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
                if self._rows[index] is None:
                    unknown.update("".join(text[start:end].split()))
        return pieces, unknown

    def _known(self, indices: Iterable[int]) -> list[int]:
        return [row for index in indices if (row := self._rows[index]) is not None]


@dataclass(frozen=True)
class Vocabulary:
    family: Family
    sides: Mapping[str, Side]
    separate: bool
    """Otherwise both sides have the same table."""
    named: Mapping[str, str]
    """`pad_token`, `eos_token`, `unk_token` and perhaps `bos_token`."""
    start: str
    """The decoder's first input."""
    specials: Sequence[str]
    """All tokens that no text gives: the ones above, languages' tags and sentinels."""
    longest: int
    """The most tokens that the model takes."""

    @property
    def groups(self) -> list[tuple[str, ...]]:
        """The sides of each table."""
        return [("source",), ("target",)] if self.separate else [SIDES]

    @property
    def essentials(self) -> list[str]:
        """The special tokens that the model cannot do without, in the order of their ids."""
        ids = self.sides["source"].ids
        tokens = [*self.named.values(), self.start, *(side.first for side in self.sides.values() if side.first)]
        return sorted(dict.fromkeys(tokens), key=lambda token: ids.get(token, len(ids)))

    def with_sides(self, sides: Mapping[str, Side]) -> "Vocabulary":
        """With the sides' tables freed of repeats, and their special tokens where the family needs them."""
        tables = {name: list(dict.fromkeys(side.table)) for name, side in sides.items()}
        pad, named = self.named["pad_token"], [token for token in self.essentials if token in self.named.values()]
        if self.separate and any(tables["source"].index(token) != tables["target"].index(token) for token in named):
            # The config has one id for each of them.
            tables = {name: list(dict.fromkeys([*named, *table])) for name, table in tables.items()}
        elif self.family.pad_is_start and not self.separate:
            tables = {name: [*(token for token in table if token != pad), pad] for name, table in tables.items()}
        present = set(tables["source"])
        specials = [token for token in dict.fromkeys([*self.specials, *self.essentials]) if token in present]
        return replace(
            self, sides={name: replace(sides[name], table=tables[name]) for name in SIDES}, specials=specials
        )
