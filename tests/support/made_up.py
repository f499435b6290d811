"""Two made-up languages that share no word, with sentences that translate each other loosely."""

import random
from itertools import accumulate

WORDS = 400


def _words(syllables, seed):
    """Return words that differ in their first five letters."""
    rng = random.Random(seed)
    drawn = ("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(10 * WORDS))
    return list({word[:5]: word for word in drawn}.values())[:WORDS]


SOURCE = _words([first + second for first in "bdglmr" for second in "aeo"], 1)
TARGET = _words([first + second for first in ("k", "p", "t", "ts", "y") for second in ("i", "u", "in", "ua")], 2)
ZIPF = list(accumulate(1 / rank for rank in range(3, WORDS + 3)))


def sentence_pairs(count, seed=0):
    """A translation leaves out a tenth of the words."""
    rng, pairs = random.Random(seed), []
    for _ in range(count):
        words = rng.choices(range(WORDS), cum_weights=ZIPF, k=rng.randint(5, 22))
        sides = [SOURCE[word] for word in words], [TARGET[word] for word in words if rng.random() > 0.1]
        pairs.append(tuple(" ".join(side).capitalize() + "." for side in sides))
    return pairs
