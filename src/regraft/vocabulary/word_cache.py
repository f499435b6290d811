"""Gives the saved tokenizer's ids for many sentences, far faster than it does itself.

No piece reaches across a space, so a sentence's ids are those of its words. The tokenizer is asked once for each word,
and Arrow splits and joins the sentences. Ids are packed as int32.
"""

import re
from array import array
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.parents.prompt import Prompt
from regraft.vocabulary.hf_tokenizer import bare_encoder, encode, ends_source, piece_ids
from regraft.vocabulary.segmenter import SPACE

MAX_CACHED_WORDS = 1_500_000
LONGEST_CACHED_WORD = 60
"""Longer words are not cached. In a language without spaces, each sentence is one word that never comes again."""
WORDS_PER_CALL = 200
NEIGHBOUR = "a"
"""This word stands beside those that are encoded alone, because tokenizers treat the ends of a text differently."""
BYTE_LEVEL_SPACE = "Ġ"
_HAS_LETTER = re.compile(r"\w").search
_SPANS_WORDS = re.compile(f"[^{SPACE}]{SPACE}").search


class Encoder:
    """Encodes the texts of one side. The id `first` replaces the token before the text, such as a language's tag."""

    def __init__(self, tokenizer: Any, side: str, first: int | None = None) -> None:
        self._encode_bare = bare_encoder(tokenizer, side)
        *front, end = encode(tokenizer, [""], side)[0]
        self._front = _packed(front if first is None else [first])
        self._end = _packed([end] if side == "target" or ends_source(tokenizer) else [])
        self._empty = self._front + _packed([end])
        self._leading_neighbour = self._encode_bare(NEIGHBOUR)
        self._trailing_neighbour = self._encode_bare(f"{NEIGHBOUR} {NEIGHBOUR}")[len(self._leading_neighbour) :]
        self._cache: dict[str, bytes] = {}

        pieces = piece_ids(tokenizer, side)
        space_mark = SPACE if SPACE in pieces else BYTE_LEVEL_SPACE
        self._starts_word = np.zeros(max(pieces.values()) + 1, bool)
        self._starts_word[[index for piece, index in pieces.items() if piece.startswith(space_mark)]] = True
        self._can_encode_by_word = space_mark in pieces and not any(map(_SPANS_WORDS, pieces))

    def whole_text(self, text: str) -> bytes:
        """Encode one text without the cache."""
        return self._front + _packed(self._encode_bare(text)) + self._end or self._empty

    def encode_batch(self, texts: Any) -> Any:
        """Encode an Arrow array of strings as an Arrow array of packed ids."""
        bare_ids = self._word_by_word(texts) if self._can_encode_by_word else pa.nulls(len(texts), pa.binary())
        ids = pc.binary_join_element_wise(self._front, bare_ids, self._end, b"")
        is_missing = pc.equal(pc.binary_length(ids), 0).fill_null(True)
        missing_ids = [self.whole_text(text) for text in texts.filter(is_missing).to_pylist()]
        return pc.replace_with_mask(ids, is_missing, pa.array(missing_ids, pa.binary()))

    def _word_by_word(self, texts: Any) -> Any:
        """Join the ids of each text's words. A text gets null if one of its words cannot be encoded alone."""
        sentences = pc.split_pattern(texts, " ")
        words = sentences.values.dictionary_encode()
        distinct_words = words.dictionary.to_pylist()
        word_indices = words.indices.to_numpy().copy()
        word_ids = self._encode_after_space(distinct_words)

        # A sentence's first word may have other ids, so it is pointed at a further entry of `word_ids`.
        sentence_starts = sentences.offsets.to_numpy()[:-1]
        first_words, first_word_of_sentence = np.unique(word_indices[sentence_starts], return_inverse=True)
        word_indices[sentence_starts] = len(word_ids) + first_word_of_sentence
        word_ids += [self._encode_at_start(distinct_words[index], word_ids[index]) for index in first_words.tolist()]

        ids_in_order = pa.array(word_ids, pa.binary()).take(word_indices)
        return pc.binary_join(pa.ListArray.from_arrays(sentences.offsets, ids_in_order), b"")

    def _encode_at_start(self, word: str, ids_after_space: bytes | None) -> bytes | None:
        """Encode a word as the first of a sentence."""
        start_is_like_space = self._leading_neighbour == self._trailing_neighbour
        if ids_after_space is None or (start_is_like_space and word[0].isalnum()):
            return ids_after_space
        return _packed(self._encode_bare(f"{word} {NEIGHBOUR}")[: -len(self._trailing_neighbour)])

    def _encode_after_space(self, words: list[str]) -> list[bytes | None]:
        """Encode each word as it stands inside a sentence. A word that cannot be encoded alone gets None."""
        if len(self._cache) > MAX_CACHED_WORDS:
            self._cache.clear()
        word_ids = list(map(self._cache.get, words))
        uncached = [index for index, ids in enumerate(word_ids) if ids is None and _stands_alone(words[index])]
        lettered = [index for index in uncached if _HAS_LETTER(words[index])]
        batches = [lettered[start : start + WORDS_PER_CALL] for start in range(0, len(lettered), WORDS_PER_CALL)]
        batches += [[index] for index in set(uncached).difference(lettered)]
        for batch in batches:
            for index, ids in zip(batch, self._encode_together([words[index] for index in batch]), strict=True):
                word_ids[index] = ids
                if len(words[index]) <= LONGEST_CACHED_WORD:
                    self._cache[words[index]] = ids
        return word_ids

    def _encode_together(self, words: list[str]) -> list[bytes]:
        """Encode several words in one call to the tokenizer, and cut the ids at the pieces that start a word.

        A word with a letter has at least one such piece. If some word has more, each half is encoded again.
        """
        ids = np.array(self._encode_bare(" ".join([NEIGHBOUR, *words]))[len(self._leading_neighbour) :], np.int32)
        packed = ids.tobytes()
        if len(words) == 1:
            return [packed]
        word_starts = (np.flatnonzero(self._starts_word[ids]) * ids.itemsize).tolist()
        if len(word_starts) == len(words):
            return [packed[start:end] for start, end in pairwise([*word_starts, len(packed)])]
        middle = len(words) // 2
        return self._encode_together(words[:middle]) + self._encode_together(words[middle:])


class SourceEncoder(Encoder):
    """Gives the ids of a prompt's `source_ids`, for stored sources. Those start with the prompt's tag already."""

    def __init__(self, tokenizer: Any, prompt: Prompt) -> None:
        super().__init__(tokenizer, "source", prompt.source_token)
        self._prefix = prompt.prefix

    def encode_batch(self, texts: Any) -> Any:
        return super().encode_batch(pc.binary_join_element_wise(self._prefix, texts, ""))


class UncachedEncoder(NamedTuple):
    """Does what `Encoder` does, one text at a time. A chat template's text can join the words beside it."""

    encode: Callable[[str], Sequence[int]]

    def whole_text(self, text: str) -> bytes:
        return _packed(self.encode(text))

    def encode_batch(self, texts: Any) -> Any:
        return pa.array(map(self.whole_text, texts.to_pylist()), pa.binary())


def _stands_alone(word: str) -> bool:
    """Tell whether a word's ids are independent of its neighbours.

    White space, and whatever a tokenizer may turn into it, can merge with the space beside it.
    """
    return (
        bool(word) and word[0].isprintable() and word[-1].isprintable() and SPACE not in word and "\ufffd" not in word
    )


def _packed(ids: Sequence[int]) -> bytes:
    return array("i", ids).tobytes()
