"""Refuses a set whose sides are swapped, or are in another language than the run's other sets.

No language is known beforehand, so any will do. A side is compared with another set's side in the same language, by
how well the spelling of that one's words predicts its own. Each word counts once, which leaves little of the domain.
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import regex
from numpy.typing import NDArray

from regraft.base.errors import InputError
from regraft.base.languages import USUAL_REGION, fit
from regraft.config.datasets import DataSet
from regraft.corpus.edits import how_to_skip
from regraft.corpus.pool import OpenSet
from regraft.corpus.store import StoredSet, read_parts, sample_set

WORD = regex.compile(r"[\p{L}\p{M}]+")
SAME_LANGUAGE = 0.3
"""The least `likeness` of two texts in one language. It is about 1 for most, and below 0 for unrelated languages."""
SAME_SCRIPT = -1.5
"""The least of two texts in one script, however short they are."""
DOUBT = 0.2
"""A likeness that falls short by less is only warned of: another spelling of one language comes near the limit."""
SWAP_MARGIN = 0.3
"""Each side must be this much more like the other's language than like its own."""
MIN_BYTES, MIN_BYTES_TO_RULE_OUT = 60, 300
"""The least bytes of distinct words that show a swap, and that show another language."""
MIN_REFERENCE_BYTES, MIN_BYTES_PER_LETTER = 2000, 20
"""To tell languages of one script apart, the reference must show most of its spelling. Chinese takes far more text."""
SMOOTHING = 20
MAX_LOSS = 3
"""A byte costs at most this many bits, so that a few foreign names do not outweigh the rest."""

Trigrams = NDArray[np.int64]
"""Each run of three bytes in a text's distinct words, as one number."""

log = logging.getLogger(__name__)


class Side(NamedTuple):
    part: StoredSet
    language: str
    trigrams: Trigrams
    letter_count: int
    """The number of distinct letters."""

    @property
    def shows_its_language(self) -> bool:
        return len(self.trigrams) >= max(MIN_REFERENCE_BYTES, MIN_BYTES_PER_LETTER * self.letter_count)


def _sides(folder: Path, part: StoredSet) -> Iterator[Side]:
    for language, texts in zip(part.languages, sample_set(folder, part), strict=True):
        words = " ".join(dict.fromkeys(WORD.findall(normalize("NFC", " ".join(texts)).casefold())))
        data = np.frombuffer(f" {words} ".encode(), np.uint8).astype(np.int64)
        yield Side(part, language, data[:-2] << 16 | data[1:-1] << 8 | data[2:], len(set(words)))


def _trust_order(part: StoredSet) -> tuple[bool, int]:
    """The largest corpus sets the standard."""
    return part.stem != "train", part.start - part.end


def check_languages(sets: Sequence[OpenSet], corpus: Path) -> None:
    """Compare each stored set with the most trusted one that has the language, and that is not in doubt."""
    trusted: list[Side] = []
    for each in sorted(sets, key=lambda each: _trust_order(each.part)) if len(sets) > 1 else ():
        data, part = each.data, each.part
        source, target = _sides(corpus, part)
        if not data.checks("language") or min(len(source.trigrams), len(target.trigrams)) < MIN_BYTES:
            continue
        if problem := _swapped(source, target, trusted):
            raise InputError(f"{problem} {how_to_skip(data, 'language')}")
        for side, name in ((source, "source"), (target, "target")):
            remedy = f"Check both. A set in another language needs its own {name}_lang."
            if _passes(data, side, trusted, f"The {name}s of {part.origin} do", remedy):
                trusted.append(side)


def check_monolingual_languages(texts: Sequence[OpenSet], folder: Path, corpus: Path) -> None:
    """Compare each text that is stored in `folder` with the largest of the corpora that has its language."""
    corpora = sorted(read_parts(corpus, "train"), key=_trust_order)
    trusted = [side for part in corpora if not part.is_reversed for side in _sides(corpus, part)]
    remedy = "data.monolingual takes text in the target language, and data.source_monolingual in the source language."
    for text in texts:
        if text.data.checks("language"):
            subject = f"{text.data.key}: {text.part.origin} does"
            _passes(text.data, next(_sides(folder, text.part)), trusted, subject, remedy)


def likeness(text: Trigrams, reference: Trigrams) -> float:
    """Return the bits per byte that a trigram model of the reference saves over the text's own byte frequencies."""
    probabilities = np.full(len(text), 1 / 256)
    for mask in (0xFF, 0xFFFF, 0xFFFFFF):  # each order of n-gram is smoothed with the one below it
        grams, known = text & mask, np.sort(reference & mask)
        probabilities = (_counts(grams, known) + SMOOTHING * probabilities) / (
            _counts(grams >> 8, known >> 8) + SMOOTHING
        )
    frequencies = np.bincount(text & 0xFF)[text & 0xFF] / len(text)
    return float(np.log2(probabilities / frequencies).clip(-MAX_LOSS).mean())


def _counts(values: Trigrams, ascending: Trigrams) -> NDArray[np.int64]:
    return np.searchsorted(ascending, values, "right") - np.searchsorted(ascending, values)


def _reference_for(side: Side, trusted: Sequence[Side]) -> Side | None:
    return next((other for other in trusted if fit(other.language, side.language) >= USUAL_REGION), None)


def _swapped(source: Side, target: Side, trusted: Sequence[Side]) -> str | None:
    evidence = []
    for side, opposite, name in ((target, source, "sources"), (source, target, "targets")):
        if reference := _reference_for(side, trusted):
            straight, crossed = (likeness(text.trigrams, reference.trigrams) for text in (side, opposite))
            if crossed < max(SAME_LANGUAGE, straight + SWAP_MARGIN):
                return None
            evidence.append(f"its {name} look like the {side.language} of {reference.part.origin}")
    if not evidence:
        return None
    return (
        f"The sides of {source.part.origin} seem to be swapped: {', and '.join(evidence)}. "
        "Check both, and exchange the columns or files of the one that is wrong."
    )


def _passes(data: DataSet, side: Side, trusted: Sequence[Side], subject: str, remedy: str) -> bool:
    """Refuse a side that is clearly unlike the trusted text in its language, and warn of one that is in doubt."""
    reference = _reference_for(side, trusted)
    if not reference or (shortfall := _shortfall(side, reference)) <= 0:
        return True
    problem = f"{subject} not look like the {reference.language} of {reference.part.origin}. {remedy}"
    if shortfall > DOUBT:
        raise InputError(f"{problem} {how_to_skip(data, 'language')}")
    log.warning("%s", problem)
    return False


def _shortfall(side: Side, reference: Side) -> float:
    """Return by how much two texts are less alike than those of one language. It is 0 if they are too short to tell."""
    smaller, larger = sorted((side, reference), key=lambda each: len(each.trigrams))
    least = SAME_LANGUAGE if larger.shows_its_language else SAME_SCRIPT
    return least - likeness(smaller.trigrams, larger.trigrams) if len(smaller.trigrams) >= MIN_BYTES_TO_RULE_OUT else 0
