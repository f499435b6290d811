"""Weighs the evidence that a text is in the language of its side, from the spelling of that side's other words."""

from collections.abc import Iterable, Sequence

import numpy as np

from regraft.parallel.evidence import Floats
from regraft.parallel.stems import Integers
from regraft.realtext.scripts import WORD

SMOOTHING = 20
FOREIGN_GAIN = 0.1
"""On the words of a third language, a model of spelling gains about so much a byte over the bytes' frequencies."""
FOREIGN_LOSS = np.log(32)
"""That language's own letters may be rare here. They cost no more than if 32 were equally common."""
MOST_PER_WORD = 2.0
"""No word counts for more, since any language has names and loans."""


class Spelling:
    """A model of the byte trigrams in a language's words."""

    def __init__(self, texts: Iterable[set[str]]) -> None:
        self.words = set[str]().union(*texts)
        trigrams, _ = _trigrams(sorted(self.words))
        self._known = [np.sort(trigrams & mask) for mask in (0xFF, 0xFFFF, 0xFFFFFF)]

    def log_probabilities(self, words: Sequence[str]) -> Floats:
        """Return each word's by single bytes, pairs and trigrams, as [3, words]. A word is no evidence for itself."""
        trigrams, word_of_byte = _trigrams(words)
        own = np.array([word in self.words for word in words])[word_of_byte]
        probabilities, by_order = np.full(len(trigrams), 1 / 256), []
        for order, known in enumerate(self._known):  # each order is smoothed with the one below it
            grams = trigrams & (256 ** (order + 1) - 1)
            count, of_context = _between(known, grams, grams) - own, _between(known, grams & ~0xFF, grams | 0xFF) - own
            probabilities = (count + SMOOTHING * probabilities) / (of_context + SMOOTHING)
            by_order.append(np.bincount(word_of_byte, np.log(probabilities), len(words)))
        return np.stack(by_order)


def language_evidence(sources: Sequence[str], targets: Sequence[str]) -> Floats:
    """Return for each pair that of its more doubtful side."""
    words = [[*map(_words, side)] for side in (sources, targets)]
    first, second = map(Spelling, words)
    return np.minimum(_of_side(words[0], words[1], first, second), _of_side(words[1], words[0], second, first))


def _of_side(texts: Sequence[set[str]], partners: Sequence[set[str]], own: Spelling, other: Spelling) -> Floats:
    """Hold each text's language against that of the other side and against any third, whichever fits better.

    The words that a text shares with its partner are names, or code, and are left out.
    """
    numbers: dict[str, int] = {}
    cells = [
        (row, numbers.setdefault(word, len(numbers)))
        for row, (text, partner) in enumerate(zip(texts, partners, strict=True))
        for word in sorted(text - partner)
    ]
    if not cells:
        return np.zeros(len(texts))
    (rows, columns), words = np.array(cells).T, list(numbers)
    by_bytes, _, by_own = own.log_probabilities(words)
    sizes = np.array([len(word.encode()) + 1 for word in words])
    foreign = np.maximum(by_bytes + FOREIGN_GAIN * sizes, -FOREIGN_LOSS * sizes)
    leads = [
        (by_own - rival).clip(-MOST_PER_WORD, MOST_PER_WORD) for rival in (other.log_probabilities(words)[2], foreign)
    ]
    return np.asarray(np.min([np.bincount(rows, lead[columns], len(texts)) for lead in leads], axis=0))


def _words(text: str) -> set[str]:
    return {word for word in WORD.findall(text.casefold()) if not word[0].isdigit() and not word[-1].isdigit()}


def _trigrams(words: Sequence[str]) -> tuple[Integers, Integers]:
    """Return each byte of the words, and a space after each, with the two bytes before it. Also return its word."""
    data = np.frombuffer(f"  {'  '.join(words)} ".encode(), np.uint8).astype(np.int64)
    trigrams = data[:-2] << 16 | data[1:-1] << 8 | data[2:]
    trigrams = trigrams[trigrams & 0xFFFF != 0x2020]
    is_end = trigrams & 0xFF == 0x20
    return trigrams, is_end.cumsum() - is_end


def _between(ascending: Integers, low: Integers, high: Integers) -> Integers:
    return np.searchsorted(ascending, high, "right") - np.searchsorted(ascending, low)
