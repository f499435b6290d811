"""Finds the stretches of a corpus that are spelt otherwise than dev, and has them stored in dev's spelling."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from regraft.base.records import Record
from regraft.base.spacing import evenly_spaced
from regraft.corpus.pool import Mask, OpenSet, Pool
from regraft.corpus.respelling import Rule, Spelling, learn_rules, respelt
from regraft.corpus.store import StoredSet, sample_set
from regraft.parallel.stems import Integers

RESPELT = "respelt as in dev"
STRETCH_PAIRS, TRIED_STRETCHES = 100, 100
FEWEST_WORDS = 500
"""A dev set with fewer different words shows too little of its spelling."""
SUSPECT, WORTH_IT, IN_A_STRETCH = 0.1, 0.05, 0.02
"""Rules are learnt from the stretches in which the first share of words looks foreign. They must mend the second share
of that text, and are then applied to each stretch of which they mend the third."""

log = logging.getLogger(__name__)


def respell_as_dev(pool: Pool, corpus: OpenSet, dev: StoredSet, folder: Path) -> None:
    """`dev` is stored in `folder` already. Only a side in one of its languages is looked at."""
    rows = np.flatnonzero(corpus.pairs.kept)
    stretches = np.array_split(rows, max(1, len(rows) // STRETCH_PAIRS))
    texts = sample_set(folder, dev)
    for side, language in enumerate(dev.languages):
        wanted = Spelling(texts[side], texts[1 - side])
        if language != corpus.part.languages[side] or len(wanted.words) < FEWEST_WORDS:
            continue
        tried = _texts(
            pool, corpus, [stretches[index] for index in evenly_spaced(len(stretches), TRIED_STRETCHES)], side
        )
        suspects = Spelling(text for each in tried if Spelling(each).foreign_share(wanted) >= SUSPECT for text in each)
        if suspects.mended_share(rules := learn_rules(suspects, wanted), wanted) < WORTH_IT:
            continue
        shares = [Spelling(each).mended_share(rules, wanted) for each in _texts(pool, corpus, stretches, side)]
        if not (chosen := [rows for rows, share in zip(stretches, shares, strict=True) if share >= IN_A_STRETCH]):
            continue
        is_chosen = np.isin(np.arange(len(corpus.pairs.lines)), np.concatenate(chosen))
        corpus.edits.append(partial(_respell, corpus, side, rules, wanted, is_chosen))
        examples = ", ".join(f"{old} as {new}" for (old, new), _ in suspects.mended(rules, wanted).most_common(3))
        first, last = corpus.pairs.lines[is_chosen][[0, -1]]
        log.info(
            "%s spells %s otherwise than dev, in %s sentences between lines %d and %d. The child learns them respelt: "
            "%s (%s). clean.respell=false keeps them as they are.",
            *(corpus.part.origin, language, f"{is_chosen.sum():,}", first, last, examples, " ".join(map(str, rules))),
        )


def _texts(pool: Pool, corpus: OpenSet, stretches: Sequence[Integers], side: int) -> Iterator[list[str]]:
    with pool.reader(corpus) as read:
        yield from ([pair[side] for pair in read(rows)] for rows in stretches)


def _respell(
    corpus: OpenSet, side: int, rules: Sequence[Rule], wanted: Spelling, is_chosen: Mask, row: int, pair: Record
) -> None:
    if is_chosen[row]:
        key, other = ("target", "source") if side else ("source", "target")
        tag = "" if side else corpus.part.tagged("")
        is_monolingual = pair[key] == pair[other]
        text = tag + respelt(pair[key].removeprefix(tag), rules, wanted, "" if is_monolingual else pair[other])
        corpus.rewritten[RESPELT] += text != pair[key]
        pair |= dict.fromkeys([key, other] if is_monolingual else [key], text)
