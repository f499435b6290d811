"""Writes a line-aligned corpus of made-up words, whose frequencies are those of natural text."""

from pathlib import Path

import numpy as np

TYPES = 5_000_000
CORE = 8000
"""Frequency falls as 1/rank up to here, and faster after it (Gerlach and Altmann 2013)."""
LANGUAGES = {"en": ("bcdfghklmnprstvw", "aeiou", 1.77), "cs": ("bcčdhjklmnprřsštvzž", "aáeěiíouy", 1.6)}
"""Each language has its consonants, its vowels, and its exponent after the core. A lower one gives more rare words."""
BLOCK = 100_000


def write_corpus(stem: Path, pairs: int, types: int = TYPES) -> None:
    for number, (language, (consonants, vowels, exponent)) in enumerate(LANGUAGES.items()):
        length_rng, rng = np.random.default_rng(0), np.random.default_rng(number + 1)
        syllables = [consonant + vowel for consonant in consonants for vowel in vowels]
        words = np.array([_spell(rank, syllables) for rank in range(1, types + 1)], object)
        ranks = np.arange(1, types + 1)
        cumulative = np.cumsum(np.minimum(1 / ranks, CORE ** (exponent - 1) / ranks**exponent))
        with stem.with_suffix(f".{language}").open("w", encoding="utf-8") as file:
            for done in range(0, pairs, BLOCK):
                size = min(BLOCK, pairs - done)
                counts = (length_rng.lognormal(2.5, 0.5, size) * rng.uniform(0.85, 1.15, size)).astype(int).clip(2, 80)
                drawn = words[np.searchsorted(cumulative, rng.random(counts.sum()) * cumulative[-1])].tolist()
                ends = counts.cumsum().tolist()
                sentences = (" ".join(drawn[start:end]) for start, end in zip([0, *ends], ends, strict=False))
                file.writelines(f"{sentence.capitalize()}.\n" for sentence in sentences)


def _spell(rank: int, syllables: list[str]) -> str:
    """Spell the word of a frequency rank, so that rarer words are longer.

    All end alike. With another ending, the few frequent words would look foreign, and their pairs be dropped as noise.
    """
    word = ""
    while rank:
        word += syllables[rank % len(syllables)]
        rank //= len(syllables)
    return word + "s"
