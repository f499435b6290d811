"""What differs for the scripts that put no spaces between words."""

from collections.abc import Iterable

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
WORD_CHARACTER = rf"(?:(?![{UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}])"
"""Matches a character of a word that spaces delimit."""
WORD = regex.compile(rf"{WORD_CHARACTER}+|[{UNSPACED}]")
"""In a script without spaces, each character counts as a word."""

_WORD_CHARACTER = regex.compile(WORD_CHARACTER)
_WIDE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\u3001-\u303f\uff01-\uff60]")


def folded_words(texts: Iterable[str]) -> list[str]:
    """Return the words of all the texts, without their case."""
    return list(WORD.findall(" ".join(texts).casefold()))


def is_in_spaced_word(char: str) -> bool:
    return bool(_WORD_CHARACTER.fullmatch(char))


def is_wide(char: str) -> bool:
    """Tell whether a character is Chinese or Japanese, in which not even sentences are parted by a space."""
    return bool(_WIDE.fullmatch(char))
