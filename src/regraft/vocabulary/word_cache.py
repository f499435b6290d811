"""Gives the saved tokenizer's ids for many sentences, far faster than it does itself.

No piece reaches across a space, so a sentence's ids are those of its words. The tokenizer is asked once for each word,
and Arrow splits and joins the sentences. Ids are packed as int32.
"""

import re
from array import array
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.vocabulary.hf_tokenizer import bare_encoder, encode, piece_ids
from regraft.vocabulary.segmenter import SPACE

MOST_WORDS = 1_500_000
LONGEST_WORD = 60
"""Of those that are remembered. Text without spaces is all one word."""
WORDS_AT_ONCE = 200
NEIGHBOUR = "a"
"""Stands beside the words that are encoded alone, because tokenizers treat the ends of a text differently."""
BYTE_LEVEL_SPACE = "Ġ"
_HAS_LETTER = re.compile(r"\w").search


class Encoder:
    """`first` replaces the token before the text, such as a language's tag."""

    def __init__(self, tokenizer: Any, side: str, first: int | None = None) -> None:
        self._bare = bare_encoder(tokenizer, side)
        *front, end = encode(tokenizer, [""], side)[0]
        self._front, self._end = _packed(front if first is None else [first]), _packed([end])
        self._before = self._bare(NEIGHBOUR)
        self._after = self._bare(f"{NEIGHBOUR} {NEIGHBOUR}")[len(self._before) :]
        self._known: dict[str, bytes] = {}

        pieces = piece_ids(tokenizer, side)
        mark = SPACE if SPACE in pieces else BYTE_LEVEL_SPACE
        self._starts_word = np.zeros(max(pieces.values()) + 1, bool)
        self._starts_word[[index for piece, index in pieces.items() if piece.startswith(mark)]] = True
        self._by_words = mark in pieces and not any(map(re.compile(f"[^{SPACE}]{SPACE}").search, pieces))

    def one(self, text: str) -> bytes:
        return self._front + _packed(self._bare(text)) + self._end

    def many(self, texts: Any) -> Any:
        """From an Arrow array of strings, one of bytes."""
        bare = self._word_by_word(texts) if self._by_words else pa.nulls(len(texts), pa.binary())
        ids = pc.binary_join_element_wise(self._front, bare, self._end, b"")
        left = ids.is_null()
        return pc.replace_with_mask(ids, left, pa.array(map(self.one, texts.filter(left).to_pylist()), pa.binary()))

    def _word_by_word(self, texts: Any) -> Any:
        """Null for a sentence that cannot be encoded so."""
        sentences = pc.split_pattern(texts, " ")
        words, starts = sentences.values.dictionary_encode(), sentences.offsets.to_numpy()[:-1]
        distinct, indices = words.dictionary.to_pylist(), words.indices.to_numpy().copy()
        table = self._later_words(distinct)
        firsts, places = np.unique(indices[starts], return_inverse=True)
        indices[starts] = len(table) + places
        table += [self._first_word(distinct[index], table[index]) for index in firsts.tolist()]
        return pc.binary_join(
            pa.ListArray.from_arrays(sentences.offsets, pa.array(table, pa.binary()).take(indices)), b""
        )

    def _first_word(self, word: str, later: bytes | None) -> bytes | None:
        if later is None or (self._before == self._after and word[0].isalnum()):
            return later
        return _packed(self._bare(f"{word} {NEIGHBOUR}")[: -len(self._after)])

    def _later_words(self, words: list[str]) -> list[bytes | None]:
        if len(self._known) > MOST_WORDS:
            self._known.clear()
        table = list(map(self._known.get, words))
        new = [at for at, ids in enumerate(table) if ids is None and _stands_alone(words[at])]
        lettered = [at for at in new if _HAS_LETTER(words[at])]
        batches = [lettered[start : start + WORDS_AT_ONCE] for start in range(0, len(lettered), WORDS_AT_ONCE)]
        for batch in batches + [[at] for at in set(new).difference(lettered)]:
            for at, ids in zip(batch, self._ask([words[at] for at in batch]), strict=True):
                table[at] = ids
                if len(words[at]) <= LONGEST_WORD:
                    self._known[words[at]] = ids
        return table

    def _ask(self, words: list[str]) -> list[bytes]:
        """A word with a letter has a first piece. Where there are no more of those than words, they divide the ids."""
        ids = np.array(self._bare(" ".join([NEIGHBOUR, *words]))[len(self._before) :], np.int32)
        if len(words) == 1:
            return [ids.tobytes()]
        edges, packed = (np.flatnonzero(self._starts_word[ids]) * ids.itemsize).tolist(), ids.tobytes()
        if len(edges) == len(words):
            return [packed[start:end] for start, end in pairwise([*edges, len(packed)])]
        return self._ask(words[: len(words) // 2]) + self._ask(words[len(words) // 2 :])


def _stands_alone(word: str) -> bool:
    """White space, and whatever a tokenizer may turn into it, can merge with the space beside it."""
    return (
        bool(word) and word[0].isprintable() and word[-1].isprintable() and SPACE not in word and "\ufffd" not in word
    )


def _packed(ids: Sequence[int]) -> bytes:
    return array("i", ids).tobytes()
