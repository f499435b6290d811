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
from regraft.corpus.pool import Pool, store_pool
from regraft.corpus.store import DROPPED, StoredSet, main_languages, read_parts, sample_set, write_parts
from regraft.corpus.wrong_language import check_monolingual_language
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
    pairs = read_parts(corpus)
    held_out = HeldOut(corpus, pairs)
    parts = [StoredSet(text.name, "train", files[text.key].name, list(text.languages)) for text in texts]
    # The rules that compare two sides have nothing to compare.
    texts = [replace(text, clean=(text.clean or {}) | {"copies": False, "max_ratio": None}) for text in texts]
    rewritten = {text.name: Counter[str]() for text in texts}
    opened = [
        (text, files[text.key].name, _entries(files[text.key], text, held_out, rewritten[text.name])) for text in texts
    ]

    with (out / DROPPED).open("wb") as dropped, (out / "pool").open("w+b") as pool_file:
        pool = Pool(opened, clean, pool_file)
        pool.assign(is_among(pool.target_fingerprints, np.load(corpus / TRAINED_ON, mmap_mode="r")), IN_TRAINING_PAIRS)
        cleaning.drop_by_ratio_and_duplicates(pool, texts, clean)
        for text, span in zip(texts, pool.spans, strict=True):
            if text.train_size:
                splitting.keep_sample(pool, text.train_size, split_seed, span)
        store_pool(pool, pool_file, parts, [], out, dropped)
    (out / "pool").unlink()
    write_parts(out, parts, main_languages(corpus))
    save_sorted(out / TRAINED_ON, [pool.target_fingerprints[pool.kept]])

    stats = {part.name: describe_set(part, pool.count(span)) for part, span in zip(parts, pool.spans, strict=True)}
    for text, part in zip(texts, parts, strict=True):
        stats[part.name]["rewritten"] = dict(rewritten[part.name])
        kept, dropped_for = stats[part.name]["pairs"], reasons(stats[part.name]["dropped"])
        if not kept:
            raise InputError(f"{text.key}: no sentence of {part.origin} is left{dropped_for}. Give other text.")
        log.info("%s has %s sentences%s", part.origin, f"{kept:,}", dropped_for)
    _compare_with_pairs(corpus, out, texts, parts)
    return {"texts": stats}


def _entries(path: Path, text: DataSet, held_out: HeldOut, rewritten: Counter[str]) -> Iterator[Entry]:
    """A line is held against dev and test after its edits, because those sets have had theirs."""
    lines = (Entry(number, line, line) for number, line in enumerate(read_lines(path, text), 1))
    for entry in edited(lines, text, rewritten):
        filler = FILLER if text.checks("filler") and SIGNS.fullmatch(entry.target) else ""
        yield entry._replace(skipped=entry.skipped or filler or held_out.reason_to_drop(entry.target))


def _compare_with_pairs(corpus: Path, out: Path, texts: list[DataSet], parts: list[StoredSet]) -> None:
    """Refuse text that is not in the language that the pairs have."""
    corpora = sorted(read_parts(corpus, "train"), key=lambda part: part.start - part.end)
    references = [sample_set(corpus, part) for part in corpora if not part.is_reversed]
    for text, part in zip(texts, parts, strict=True):
        if text.checks("language"):
            check_monolingual_language(text, sample_set(out, part), references)
