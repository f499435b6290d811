"""The `monolingual` step: reads and cleans text that has no translation, and keeps dev and test out of it."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from regraft.base.errors import InputError, reasons
from regraft.config.datasets import DataSet
from regraft.config.schema import CleanConfig
from regraft.corpus import cleaning, splitting
from regraft.corpus.edits import edited
from regraft.corpus.fillers import FILLER, SIGNS
from regraft.corpus.fingerprints import TRAINED_ON, is_among, save_sorted
from regraft.corpus.held_out import HeldOut
from regraft.corpus.pool import OpenSet, Pool
from regraft.corpus.spellings import respell_as_dev
from regraft.corpus.store import StoredSet, main_languages, read_parts, write_parts
from regraft.corpus.wrong_language import check_monolingual_languages
from regraft.formats.entry import Entry
from regraft.formats.text import read_lines
from regraft.reports.records import MonolingualStats
from regraft.steps.stats import describe_set

IN_TRAINING_PAIRS = "in the training pairs"

log = logging.getLogger(__name__)


def read_monolingual(
    texts: list[DataSet], clean: CleanConfig, split_seed: int, corpus: Path, files: dict[str, Path], out: Path
) -> MonolingualStats:
    """Store the `texts` in the form of a corpus, in which each sentence is paired with itself.

    `files` has the file of each by its config key.
    """
    held_out = HeldOut(corpus, read_parts(corpus))
    pool = Pool([_open(text, files[text.key], held_out) for text in texts], clean, out)
    pool.assign(is_among(pool.target_fingerprints, np.load(corpus / TRAINED_ON, mmap_mode="r")), IN_TRAINING_PAIRS)
    cleaning.drop_by_ratio_and_duplicates(pool, clean)
    [dev] = read_parts(corpus, "dev")
    for each in pool.sets:
        splitting.keep_sample(each.pairs, each.data.train_size, split_seed)
        if dev.origin and each.data.cleaning(clean).respell and not each.data.as_written:
            respell_as_dev(pool, each, dev, corpus)
    pool.store()
    stats = {}
    for each in pool.sets:
        stats[each.part.name] = counts = describe_set(each.part, each.pairs.count())
        counts["rewritten"], dropped = dict(each.rewritten), reasons(counts["dropped"])
        if not counts["pairs"]:
            raise InputError(f"{each.data.key}: no sentence of {each.part.origin} is left{dropped}. Give other text.")
        log.info("%s has %s sentences%s", each.part.origin, f"{counts['pairs']:,}", dropped)
    write_parts(out, [each.part for each in pool.sets], main_languages(corpus))
    save_sorted(out / TRAINED_ON, [pool.target_fingerprints[pool.kept]])
    check_monolingual_languages(pool.sets, out, corpus)
    return {"texts": stats}


def _open(text: DataSet, path: Path, held_out: HeldOut) -> OpenSet:
    # The rules that compare two sides have nothing to compare.
    text = replace(text, clean=(text.clean or {}) | {"copies": False, "max_ratio": None})
    part, rewritten = StoredSet(text.name, "train", path.name, list(text.languages)), Counter[str]()
    return OpenSet(text, part, _entries(path, text, held_out, rewritten), rewritten)


def _entries(path: Path, text: DataSet, held_out: HeldOut, rewritten: Counter[str]) -> Iterator[Entry]:
    """A line is held against dev and test after its edits, because those sets have had theirs."""
    lines = (Entry(number, line, line) for number, line in enumerate(read_lines(path, text), 1))
    for entry in edited(lines, text, rewritten):
        filler = FILLER if text.checks("filler") and SIGNS.fullmatch(entry.target) else ""
        yield entry._replace(skipped=entry.skipped or filler or held_out.reason_to_drop(entry.target))
