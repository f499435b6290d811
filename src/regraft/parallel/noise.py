"""Judges the pairs of a corpus by what the corpus itself shows of its two languages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regraft.parallel.evidence import Evidence, Floats
from regraft.parallel.spelling import language_evidence
from regraft.parallel.stems import Stems

MUCH_NOISE = 0.05
"""With a higher share, the word translations are learnt again without the suspects."""
CLEAR_ODDS = 3.0
"""A pair is unrelated if the logarithm of the odds for that is above this, given its corpus's share of such pairs."""
FEWEST_CLEAR = 0.2
"""Where a lower share is as clearly translated, the words say too little, as in a task that is no translation."""
CLEARLY_FOREIGN = -6.0
POOR_SCORE = 0.15
"""Only a pair with a lower score can be noise. Small doubts add up in any long and free translation."""


class Judgement(NamedTuple):
    scores: Floats
    """The mean evidence of a word, for a translation and for its side's language. No word adds more than about 1."""
    is_unrelated: NDArray[np.bool_]
    is_foreign: NDArray[np.bool_]
    """A side is in the other's language, or in a third."""


def judge(sources: Sequence[str], targets: Sequence[str]) -> Judgement:
    stems = Stems()
    sides = stems.of(sources), stems.of(targets)
    model = Evidence(*sides, sides, len(stems.numbers))
    evidence = model.of_pairs(*sides)
    can_tell = np.mean(evidence > CLEAR_ODDS) >= FEWEST_CLEAR
    if can_tell and _share_of_noise(evidence) > MUCH_NOISE:
        good = np.flatnonzero(evidence > 0)
        model = Evidence(*sides, (sides[0].rows(good), sides[1].rows(good)), len(stems.numbers))
        evidence = model.of_pairs(*sides)
    share = _share_of_noise(evidence)

    language = language_evidence(sources, targets)
    word_counts = np.diff(sides[0].offsets) + np.diff(sides[1].offsets)
    scores = (model.of_pairs(*sides, most_per_word=1.0) + language / 2) / word_counts.clip(1)
    is_poor, log_odds = scores < POOR_SCORE, np.log(share / (1 - share)) - evidence
    is_foreign = (language < CLEARLY_FOREIGN) & (np.median(language) > 0)  # else a side has no spelling of its own
    return Judgement(scores, is_poor & (log_odds > CLEAR_ODDS) & can_tell, is_poor & is_foreign)


def _share_of_noise(evidence: Floats) -> float:
    """Estimate the share of unrelated pairs by expectation maximization."""
    share, ratios = 0.1, np.exp(evidence.clip(-50, 50))
    for _ in range(30):
        share = float(np.clip(np.mean(share / (share + (1 - share) * ratios)), 1e-6, 0.99))
    return share
