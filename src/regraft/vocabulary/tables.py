"""A model's pieces and their ids on both sides, in one form for all families."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from regraft.parents.family import Family
from regraft.vocabulary.chat_template import Chat
from regraft.vocabulary.segmenter import BYTES, Segmenter

SIDES = ("source", "target")


@dataclass(frozen=True, eq=False)
class Side:
    """How the source's or the target's text is split into pieces, and which row each piece has."""

    segmenter: Segmenter
    table: Sequence[str]
    """The token of each row. The table may hold tokens that the segmenter lacks, and lack some of its pieces."""
    first_token: str | None = None
    """The token that stands before the text, such as a language's tag."""

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.table)}

    @cached_property
    def _row_by_segmenter_id(self) -> list[int | None]:
        return [self.ids.get(piece) for piece in self.segmenter.pieces]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the ids of each text, without special tokens and leaving out unknown text."""
        return [self._known_rows(encoding.ids) for encoding in self.segmenter.tokenizer.encode_batch(texts)]

    def spell(self, piece: str) -> list[int]:
        """Return the ids that a piece in this side's notation is split into. No space is put before it."""
        if piece in BYTES:
            return []
        text = piece if self.segmenter.byte_level else unicodedata.normalize("NFKC", piece)
        return self._known_rows(part.id for part in self.segmenter.tokenizer.model.tokenize(text))

    def count(self, texts: Sequence[str]) -> tuple[int, Counter[str]]:
        """Count the pieces that the texts take, and the characters that they lose as unknown, white space aside."""
        piece_count, unknown = 0, Counter[str]()
        for text, encoding in zip(texts, self.segmenter.tokenizer.encode_batch(texts), strict=True):
            piece_count += len(encoding)
            for index, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
                if self._row_by_segmenter_id[index] is None:
                    unknown.update("".join(text[start:end].split()))
        return piece_count, unknown

    def _known_rows(self, segmenter_ids: Iterable[int]) -> list[int]:
        return [row for index in segmenter_ids if (row := self._row_by_segmenter_id[index]) is not None]


@dataclass(frozen=True)
class Vocabulary:
    family: Family
    sides: Mapping[str, Side]
    separate: bool
    """Whether each side has its own table. Otherwise they share a joint one."""
    token_by_role: Mapping[str, str]
    """The roles are `pad_token`, `eos_token`, `unk_token` and perhaps `bos_token`."""
    decoder_start: str
    """The decoder's first input."""
    specials: Sequence[str]
    """All tokens that no text is split into: the ones above, language tags and sentinels."""
    longest: int
    """The most tokens that the model takes in one sentence."""
    ends_source: bool = True
    """Whether a source ends with the end token, as a target does. OpenNMT's sources do not."""
    chat: Chat | None = None
    """Only a decoder-only model has one."""

    @property
    def stored_rows(self) -> dict[str, int]:
        """Return the number of rows that the model stores for each side, spare ones included."""
        rows = {name: len(side.table) for name, side in self.sides.items()}
        return dict.fromkeys(rows, max(rows.values())) if self.family.has_one_table_size else rows

    @property
    def side_groups(self) -> list[tuple[str, ...]]:
        """Return, for each table, the sides that use it."""
        return [("source",), ("target",)] if self.separate else [SIDES]

    @property
    def tokenizer_class(self) -> str:
        """Name the class in transformers that loads this vocabulary.

        A `tokenizer.json` needs a row for each piece. M2M100 has pieces without one, which only its own class allows.
        """
        if self.family.has_marian_tokenizer:
            return "MarianTokenizer"
        source = self.sides["source"]
        return "TokenizersBackend" if source.ids.keys() >= source.segmenter.scores.keys() else "M2M100Tokenizer"

    def pieces_needing_rows(self, pieces: Iterable[str]) -> list[str]:
        """Return those of a segmenter's pieces that a table must hold. Marian reads one without a row as unknown."""
        return [] if self.family.has_marian_tokenizer else list(pieces)

    @property
    def essentials(self) -> list[str]:
        """Return the special tokens that the model cannot do without, in the order of their ids."""
        ids = self.sides["source"].ids
        first_tokens = [side.first_token for side in self.sides.values() if side.first_token]
        in_prompt = [token for token in self.specials if token in self.chat.text] if self.chat else []
        tokens = dict.fromkeys([*self.token_by_role.values(), self.decoder_start, *first_tokens, *in_prompt])
        return sorted(tokens, key=lambda token: ids.get(token, len(ids)))

    @property
    def role_tokens(self) -> list[str]:
        """Return the tokens that pad, start and end a sentence or stand for unknown text, in the order of their ids."""
        return [token for token in self.essentials if token in self.token_by_role.values()]

    def with_sides(self, sides: Mapping[str, Side]) -> "Vocabulary":
        """Return a copy with other sides. Repeats leave their tables, and special tokens move where they must stand."""
        tables = {name: list(dict.fromkeys(side.table)) for name, side in sides.items()}
        if self.separate:
            # The config has one id for each of these tokens, so both tables must agree on it.
            if any(tables["source"].index(token) != tables["target"].index(token) for token in self.role_tokens):
                tables = {name: list(dict.fromkeys([*self.role_tokens, *table])) for name, table in tables.items()}
        elif self.family.pad_is_start:
            pad = self.token_by_role["pad_token"]
            tables = {name: [token for token in table if token != pad] + [pad] for name, table in tables.items()}
        present = set(tables["source"])
        specials = [token for token in dict.fromkeys([*self.specials, *self.essentials]) if token in present]
        new_sides = {name: replace(sides[name], table=tables[name]) for name in SIDES}
        return replace(self, sides=new_sides, specials=specials)
