"""Chooses what a child is taught beside its pairs: stand-ins, terms and near matches."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from regraft.base.choices import Choices
from regraft.base.languages import language_of
from regraft.base.step_folder import STATS
from regraft.batches.augmenting import HAS_PLACEHOLDER
from regraft.config.schema import LESSONS
from regraft.corpus.scarcity import find_scarcity
from regraft.corpus.store import StoredSet, main_languages, read_parts, sample_pairs
from regraft.realtext.memory import own_memory

FEWEST_PAIRS, SAMPLE_BYTES, MOST_LOOKUPS = 1000, 200_000, 1000
FEWEST_CHANGED = 300
"""In a small corpus, a share is raised to give so many pairs, which then teach their lesson in a few epochs."""
PLACEHOLDERS, TERMS = 0.05, 0.2
WITH_MATCH, HIGHEST_MATCHES = 0.3, 0.8
"""At most the first share of all pairs is shown a match, and at most the second of those that have one."""
SOME_PLACEHOLDERS = 0.05


def choose_lessons(lessons: Mapping[str, bool | None], corpus: Path, choices: Choices) -> set[str]:
    """Choose a share for each that is None, and return all that will be taught."""
    shares = _shares(corpus) if None in lessons.values() else {}
    return {
        kind
        for kind, is_set in lessons.items()
        if is_set or choices.make(f"augment.{kind}", round(shares[kind][0], 2), shares[kind][1])
    }


def _shares(corpus: Path) -> dict[str, tuple[float, str]]:
    pairs = STATS.read(corpus)["train"]["pairs"]
    if not language_of(main_languages(corpus)[0]):
        return dict.fromkeys(LESSONS, (0.0, "the source is no language"))
    if pairs < FEWEST_PAIRS:
        return dict.fromkeys(LESSONS, (0.0, f"under {FEWEST_PAIRS:,} pairs are too few to teach it"))
    largest = max(read_parts(corpus, "train"), key=lambda part: part.end - part.start)
    sample = [pair.source.removeprefix(largest.tagged("")) for pair in sample_pairs(corpus, SAMPLE_BYTES, [largest])]
    sample, least = sample[:: len(sample) // MOST_LOOKUPS + 1], FEWEST_CHANGED / pairs
    shares = {
        "placeholders": (max(PLACEHOLDERS, least), "so that the child keeps placeholders and markup"),
        "terms": (max(TERMS, least), "so that the child can use a glossary"),
        "matches": _share_of_matches(corpus, largest, sample, least),
    }
    if scarcity := find_scarcity(corpus):
        has_own = sum(bool(re.search(HAS_PLACEHOLDER, source)) for source in sample) >= SOME_PLACEHOLDERS * len(sample)
        return shares | dict.fromkeys(LESSONS[has_own:], (0.0, f"{scarcity.reason}, so all are needed as they are"))
    return shares


def _share_of_matches(corpus: Path, part: StoredSet, sample: Sequence[str], least: float) -> tuple[float, str]:
    memory = own_memory(corpus, part.languages, part.tag)
    found = sum(bool(memory.without([source]).near(source)) for source in sample) / len(sample)
    reason = f"{found:.0%} of the training pairs have a near match among the others"
    if found * HIGHEST_MATCHES < least:
        return 0.0, f"{reason}, which is too few to teach it"
    return min(HIGHEST_MATCHES, WITH_MATCH / found), reason
