"""Finds the sentences that the training pairs have nearly word for word. Cleaning drops only equal ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import regex

WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]|[\p{L}\p{M}]+")
"""Digits and punctuation do not count. In a script without spaces, a character stands for a word."""
FEWEST_WORDS, MOST_WORDS = 5, 100
"""In a shorter sentence, one other word makes another sentence. Of a longer one, only the start is compared."""

Words = tuple[str, ...]


def near_repeats(sentences: Sequence[str], training: Iterable[str]) -> list[int]:
    """Return the lines, counted from 1, that differ from a training sentence in at most one word."""
    lines: dict[Words, list[int]] = defaultdict(list)
    ends: set[Words] = set()
    for line, words in enumerate(map(_words, sentences), 1):
        ends |= {words[:2], words[-2:]} - {()}
        for variant in _variants(words):
            lines[variant].append(line)
    # One change leaves the start or the end as it was, which rules out most of a large corpus quickly.
    candidates = (words for words in map(_words, training) if words[:2] in ends or words[-2:] in ends)
    return sorted({line for words in candidates for variant in _variants(words) for line in lines.pop(variant, ())})


def _words(text: str) -> Words:
    return tuple(WORD.findall(normalize("NFC", text).casefold())[:MOST_WORDS])


def _variants(words: Words) -> list[Words]:
    return [words, *(words[:place] + words[place + 1 :] for place in range(len(words)) if len(words) >= FEWEST_WORDS)]
