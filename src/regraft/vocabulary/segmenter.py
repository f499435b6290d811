"""How the text of one side is split into pieces, whatever ids they get."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from regraft.base.records import Record

Scores = dict[str, float]
Merge = tuple[str, str]

SPACE = "▁"
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
LITERAL_SPACE_MARK = "\ufdd0"
"""This noncharacter stands in for a `▁` in the user's text, which would otherwise be decoded as a space."""


@dataclass(frozen=True, eq=False)
class Segmenter:
    """A unigram, BPE or word model with its rules for text. By default it loses no space and normalises nothing."""

    scores: Scores
    """The score of each piece, without special tokens. For BPE, a higher score merges earlier."""
    merges: Sequence[Merge] | None = None
    """The merges of a BPE model in their order, or None for a unigram model."""
    whole: tuple[str, ...] = ()
    """Pieces that are cut out of the text before the model sees it."""
    whole_words: bool = False
    """Whether BPE takes a word that is itself a piece as it is, even if no merges lead to it."""
    words: bool = False
    """Whether each piece is a whole word, so that a word that is not listed is unknown as a whole."""
    byte_fallback: bool = False
    charsmap: bytes = b""
    """SentencePiece's compiled normalisation."""
    squeezes_spaces: bool = False
    adds_space: bool = True
    stock_rules: Record | None = None
    """A `tokenizer.json`'s own normalizer, pre-tokenizer and decoder. The three fields above then only describe it."""

    @property
    def byte_level(self) -> bool:
        """Tell whether pieces are written as in GPT-2, with a letter for each byte."""
        return "ByteLevel" in json.dumps((self.stock_rules or {}).get("decoder"))

    @property
    def has_only_bytes(self) -> bool:
        """Tell whether each byte of a text is a piece, as in ByT5."""
        return self.byte_level and not self.merges

    def lossless(self) -> Self:
        """Return a copy that does not normalise text, and spells in bytes whatever its pieces cannot spell."""
        if self.byte_level:
            return replace(self.with_all_bytes(), stock_rules={**(self.stock_rules or {}), "normalizer": None})
        if self.stock_rules and self.merges and self.byte_fallback and not (self.charsmap or self.squeezes_spaces):
            return self  # as Llama's and Gemma's are
        plain = replace(self, charsmap=b"", squeezes_spaces=False, adds_space=True, stock_rules=None)
        return replace(plain, byte_fallback=True).extended(dict.fromkeys([*BYTES, SPACE], 0.0), add_merges=False)

    def with_all_bytes(self) -> Self:
        """Return a copy that has the bytes which a byte-level BPE never met in its training."""
        alphabet = sorted(pre_tokenizers.ByteLevel.alphabet()) if self.byte_level else []
        return self.extended(dict.fromkeys(alphabet, 0.0), add_merges=False)

    def extended(self, scores: Scores, add_merges: bool = True) -> Self:
        """Return a copy with more pieces. They rank below all the old ones, so a word that was whole stays whole.

        With `add_merges`, a BPE model also gets the merges that lead to the new pieces.
        """
        lowest_score = min(self.scores.values(), default=0.0)
        added = {
            piece: lowest_score + min(score, 0.0) / 100 for piece, score in scores.items() if piece not in self.scores
        }
        words = self.words and all(piece.startswith(SPACE) for piece in added)
        new = replace(self, scores=self.scores | added, words=words)
        if self.merges is None or not add_merges or not added:
            return new
        return replace(new, merges=[*self.merges, *merges_for(added, new.scores)], whole_words=True)

    def restricted(self, pieces: Collection[str]) -> Self:
        """Return a copy that has only those of its pieces that are among `pieces`, and only their merges."""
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
        """Return a copy that never splits `pieces`. They are a sign of code or markup, so it keeps runs of spaces."""
        if not pieces:
            return self
        new = replace(self, squeezes_spaces=False, stock_rules=None) if self.squeezes_spaces else self
        scores = self.scores | dict.fromkeys(pieces, 0.0)
        return replace(new, scores=scores, words=False, whole=tuple(dict.fromkeys([*self.whole, *pieces])))

    def notation(self, piece: str) -> str:
        """Rewrite a piece from SentencePiece's notation into this segmenter's."""
        if not self.byte_level or piece in BYTES:
            return piece
        letters = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        return "".join(part for part, _ in letters.pre_tokenize_str(piece.replace(SPACE, " ")))

    @cached_property
    def pieces(self) -> list[str]:
        """List the pieces by their ids in `tokenizer`. Id 0 is unknown text, under a name that no text can match."""
        return ["\ufdd1 unknown", *self.scores]

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self.build(self.pieces, self.pieces[0])

    def build(self, table: Sequence[str], unknown: str) -> Tokenizer:
        """Build a tokenizer in which each piece's id is its position in `table`."""
        ids = {piece: index for index, piece in enumerate(table)}
        if self.words:
            backend = Tokenizer(models.WordLevel(ids, unknown))
        elif self.merges is None:
            scored = [(piece, self.scores.get(piece, 0.0)) for piece in table]
            backend = Tokenizer(models.Unigram(scored, ids[unknown], self.byte_fallback))
        else:
            options = {"byte_fallback": self.byte_fallback, "ignore_merges": self.looks_words_up}
            backend = Tokenizer(models.BPE(ids, list(self.merges), unk_token=unknown, fuse_unk=True, **options))
        self._set_rules(backend)
        if self._adds_whole_as_tokens:
            backend.add_tokens([AddedToken(piece, normalized=False) for piece in self.whole])
        elif self.whole:
            isolate(backend, "|".join(map(re.escape, sorted(self.whole, key=len, reverse=True))))
        return backend

    @property
    def looks_words_up(self) -> bool:
        """Tell whether the model can find any entry of its table in a text, special tokens included."""
        return self.merges is None or self.whole_words or bool(self.whole and not self._adds_whole_as_tokens)

    @property
    def _adds_whole_as_tokens(self) -> bool:
        """Other tokenizers would put a space after each added token."""
        return self.byte_level or bool(self.stock_rules and not self.adds_space)

    def _set_rules(self, backend: Tokenizer) -> None:
        """Give `backend` its normalizer, pre-tokenizer and decoder."""
        if self.stock_rules:
            # The library parses these rules only as parts of a whole tokenizer.
            empty = json.loads(Tokenizer(models.BPE()).to_str())
            stock = Tokenizer.from_str(json.dumps(empty | self.stock_rules))
            backend.normalizer = stock.normalizer
            backend.pre_tokenizer = stock.pre_tokenizer
            backend.decoder = stock.decoder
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
    """List every way to make each piece from two `known` ones, which is how SentencePiece's BPE merges."""
    halves = ((piece[:cut_at], piece[cut_at:]) for piece in pieces for cut_at in range(1, len(piece)))
    return [(left, right) for left, right in halves if left in known and right in known]
