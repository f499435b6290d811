"""How the text of one side is split into pieces, whatever ids they get."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from regraft.base.records import Record

Scores = dict[str, float]
Merge = tuple[str, str]

SPACE = "▁"
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
LITERAL_SPACE_MARK = "\ufdd0"
"""Stands for a `▁` in the user's text, which would come back as a space. Unicode reserves it for internal use."""


@dataclass(frozen=True, eq=False)
class Segmenter:
    """The defaults lose no space and normalise nothing."""

    scores: Scores
    """The pieces, without special tokens. For BPE, a higher score merges earlier."""
    merges: Sequence[Merge] | None = None
    """None for a unigram model."""
    whole: tuple[str, ...] = ()
    """Pieces that are cut out of the text before the model sees it."""
    whole_words: bool = False
    """For BPE: a word that is a piece needs no merges."""
    byte_fallback: bool = False
    charsmap: bytes = b""
    """SentencePiece's compiled normalisation."""
    squeezes_spaces: bool = False
    adds_space: bool = True
    stock_rules: Record | None = None
    """A `tokenizer.json`'s own normalizer, pre-tokenizer and decoder, which stand in for the three fields above."""

    @property
    def byte_level(self) -> bool:
        """Pieces are written as in GPT-2, with a letter for each byte."""
        return "ByteLevel" in json.dumps((self.stock_rules or {}).get("decoder"))

    def lossless(self) -> Self:
        """The same pieces, and bytes for all other text."""
        if self.byte_level:
            return self
        plain = replace(self, charsmap=b"", squeezes_spaces=False, adds_space=True, stock_rules=None)
        return replace(plain, byte_fallback=True).extended(dict.fromkeys([*BYTES, SPACE], 0.0), reachable=False)

    def extended(self, scores: Scores, reachable: bool = True) -> Self:
        """With more pieces. They rank below all the old ones, so a word that was whole stays whole."""
        floor = min(self.scores.values(), default=0.0)
        added = {piece: floor + min(score, 0.0) / 100 for piece, score in scores.items() if piece not in self.scores}
        new = replace(self, scores=self.scores | added)
        if self.merges is None or not reachable or not added:
            return new
        return replace(new, merges=[*self.merges, *merges_for(added, new.scores)], whole_words=True)

    def restricted(self, pieces: Collection[str]) -> Self:
        scores = {piece: score for piece, score in self.scores.items() if piece in pieces}
        merges = self.merges and [merge for merge in self.merges if {*merge, "".join(merge)} <= scores.keys()]
        whole = tuple(piece for piece in self.whole if piece in scores)
        return replace(
            self,
            scores=scores,
            merges=merges,
            whole=whole,
            byte_fallback=self.byte_fallback and set(BYTES) <= scores.keys(),
        )

    def keeping_whole(self, pieces: Sequence[str]) -> Self:
        """Such tokens are a sign of code or markup, so runs of spaces are kept too."""
        if not pieces:
            return self
        new = replace(self, squeezes_spaces=False, stock_rules=None) if self.squeezes_spaces else self
        scores = self.scores | dict.fromkeys(pieces, 0.0)
        return replace(new, scores=scores, whole=tuple(dict.fromkeys([*self.whole, *pieces])))

    def notation(self, piece: str) -> str:
        """A piece in SentencePiece's notation, as this segmenter would write it."""
        if not self.byte_level or piece in BYTES:
            return piece
        letters = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        return "".join(part for part, _ in letters.pre_tokenize_str(piece.replace(SPACE, " ")))

    @cached_property
    def pieces(self) -> list[str]:
        """By the ids of `tokenizer`. Id 0 is unknown text, and has a name that no text can match."""
        return ["\ufdd1 unknown", *self.scores]

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self.build(self.pieces, self.pieces[0])

    def build(self, table: Sequence[str], unknown: str) -> Tokenizer:
        """A tokenizer that gives each piece its place in `table`."""
        ids = {piece: index for index, piece in enumerate(table)}
        if self.merges is None:
            scored = [(piece, self.scores.get(piece, 0.0)) for piece in table]
            backend = Tokenizer(models.Unigram(scored, ids[unknown], self.byte_fallback))
        else:
            options = {"byte_fallback": self.byte_fallback, "ignore_merges": self.looks_words_up}
            backend = Tokenizer(models.BPE(ids, list(self.merges), unk_token=unknown, fuse_unk=True, **options))
        self._set_rules(backend)
        if self.byte_level:
            backend.add_tokens(list(self.whole))
        elif self.whole:
            isolate(backend, "|".join(map(re.escape, sorted(self.whole, key=len, reverse=True))))
        return backend

    @property
    def looks_words_up(self) -> bool:
        """Whether the model can find any entry of its table in a text, special tokens included."""
        return self.merges is None or self.whole_words or bool(self.whole and not self.byte_level)

    def _set_rules(self, backend: Tokenizer) -> None:
        if self.stock_rules:
            stock = Tokenizer.from_str(json.dumps(json.loads(Tokenizer(models.BPE()).to_str()) | self.stock_rules))
            backend.normalizer, backend.pre_tokenizer, backend.decoder = (
                stock.normalizer,
                stock.pre_tokenizer,
                stock.decoder,
            )
            return
        steps: list[normalizers.Normalizer] = [
            normalizers.Precompiled(self.charsmap) if self.charsmap else normalizers.Replace(SPACE, LITERAL_SPACE_MARK)
        ]
        if self.squeezes_spaces:
            steps.append(normalizers.Replace(Regex(r"\A +| +\z|(?<= ) +"), ""))
        if self.adds_space:
            steps.append(normalizers.Prepend(" "))
        backend.normalizer = normalizers.Sequence(steps)
        backend.pre_tokenizer = pre_tokenizers.Metaspace(SPACE, prepend_scheme="never")
        backend.decoder = decoders.Sequence(
            [
                decoders.Replace(SPACE, " "),
                decoders.ByteFallback(),
                decoders.Fuse(),
                decoders.Replace(LITERAL_SPACE_MARK, SPACE),
                decoders.Strip(" ", left=int(self.adds_space)),
            ]
        )


def isolate(backend: Tokenizer, pattern: str) -> None:
    """Make each match a word of its own, which no piece can reach across."""
    cut = pre_tokenizers.Split(Regex(pattern), "isolated")
    backend.pre_tokenizer = pre_tokenizers.Sequence([backend.pre_tokenizer, cut] if backend.pre_tokenizer else [cut])


def merges_for(pieces: Iterable[str], known: Collection[str]) -> list[Merge]:
    """Every way to make each piece from two others, which is how SentencePiece's BPE merges."""
    halves = ((piece[:at], piece[at:]) for piece in pieces for at in range(1, len(piece)))
    return [(left, right) for left, right in halves if left in known and right in known]
