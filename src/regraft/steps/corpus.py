"""The `corpus` step: reads, cleans and splits the pairs, and keeps the sources of dev and test out of train."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from regraft.base.errors import InputError, reasons
from regraft.base.storage import move
from regraft.config.data_schema import SplitConfig
from regraft.config.datasets import INHERITED_CORPUS, INHERITED_TEST, PARENTS_TEST, DataSet, splits_to_take
from regraft.config.schema import CleanConfig
from regraft.corpus import cleaning, splitting
from regraft.corpus.approved import store_memory
from regraft.corpus.edits import MESSAGE_FORMATS, edited, how_to_skip
from regraft.corpus.fingerprints import NO_TEXT, TRAINED_ON, Fingerprints, is_among, save_sorted
from regraft.corpus.noise import drop_noise
from regraft.corpus.pool import OpenSet, Pool
from regraft.corpus.resemblance import describe_resemblance
from regraft.corpus.reversal import store_reversed
from regraft.corpus.spellings import respell_as_dev
from regraft.corpus.store import DROPPED, StoredSet, write_parts
from regraft.corpus.updating import KNOWN, Update
from regraft.corpus.wrong_language import check_languages
from regraft.formats.entry import Entry
from regraft.formats.reading import read_set
from regraft.realtext.memory import load_memory
from regraft.reports.records import CorpusStats, SetStats
from regraft.steps.fetch import fetched_file
from regraft.steps.stats import describe_set, tally

IN_TEST = "also in test"
FEWEST_TO_SPLIT = 500
"""An update with fewer new pairs trains on them all."""

log = logging.getLogger(__name__)


def build_corpus(
    cfg: SplitConfig,
    clean: CleanConfig,
    sets: list[DataSet],
    reversed_sets: list[DataSet],
    languages: list[str],
    files: dict[str, Path],
    fetch: Path | None,
    folder: Path,
    out: Path,
) -> CorpusStats:
    """Store the train, dev and test sets in `out`, and then the `reversed_sets` that are made from them.

    The keys of `files` are `KEY ROLE`, where KEY is a set's config key. If the step stops because too many pairs
    are unfit, it leaves the dropped ones in its `folder`.
    """
    splits = splits_to_take(cfg, sets)
    updates = {
        data.name: Update(load_memory(files[f"{data.key} text.npy"].parent))
        for data in sets
        if data.key.startswith(INHERITED_CORPUS)
    }
    opened = list(_open_sets(sets, splits, files, fetch, updates))
    corpora = [each for each in opened if each.data.is_training]
    given = [each for each in opened if not each.data.is_training]
    _check_tags([*sets, *reversed_sets], given)

    held_out = _store_dev_and_test(given, cfg.keep_overlap, out)
    if any(not each.pairs.kept.any() for each in given):
        log.warning("Every sentence of dev is in test too, so a dev set is split off the training pairs instead.")
        splits.append("dev")
    pool = Pool(corpora, clean, out)
    new_pairs = sum(int(each.pairs.kept.sum()) for each in corpora if each.data.name not in updates)
    if updates and not new_pairs and KNOWN in pool.count():
        raise InputError("The parent has all of these pairs already. Give a file with new or corrected translations.")
    borrowed = _splits_to_borrow(cfg, splits, given, languages) if updates and new_pairs < FEWEST_TO_SPLIT else []
    splits = [split for split in splits if split not in borrowed]
    try:
        _clean_and_split(pool, cfg, clean, given, held_out, splits, languages)
    except InputError as error:
        pool.store(splits)
        move(out / DROPPED, folder / DROPPED)
        raise InputError(f"{error} The dropped pairs are in {folder / DROPPED}.") from None
    for dev in (each.part for each in given if each.part.stem == "dev" and "dev" not in splits):
        for corpus in filter(_is_unreviewed, corpora):
            if corpus.data.cleaning(clean).respell and not corpus.data.as_written and corpus.part.tag == dev.tag:
                respell_as_dev(pool, corpus, dev, out)
    pool.store(splits)
    save_sorted(out / TRAINED_ON, [pool.source_fingerprints[pool.kept], pool.target_fingerprints[pool.kept]])
    stored = [each for each in given if each.part.stem not in splits]
    check_languages([*corpora, *stored], out)
    for dev in (each.part for each in stored if each.part.stem == "dev"):
        for line in describe_resemblance([each.part for each in filter(_is_unreviewed, corpora)], dev, out):
            log.info("%s", line)

    sizes = _borrow(borrowed, [each.part for each in corpora if each.data.name not in updates], languages, out)
    split_parts = [
        StoredSet(stem, stem, "", languages, end=(out / f"{stem}.jsonl").stat().st_size)
        for stem in (*splits, *borrowed)
    ]
    parts = [*(each.part for each in corpora), *split_parts, *(each.part for each in stored)]
    reversals = store_reversed(reversed_sets, out, parts) if reversed_sets else []
    write_parts(out, [*parts, *(each.part for each in reversals)], languages)
    reviewed = {each.part.name for each in corpora if updates or each.data.format in MESSAGE_FORMATS}
    store_memory(out, reviewed, splits, updates)
    return _statistics(pool, splits, sizes, given, reversals)


def _splits_to_borrow(
    cfg: SplitConfig, splits: Sequence[str], given: Sequence[OpenSet], languages: list[str]
) -> list[str]:
    """A few corrections are too precious to hold out, and too few to score by, unless the user asks for that."""
    has_test = any(each.part.stem == PARENTS_TEST and each.part.languages == languages for each in given)
    return [split for split in splits if has_test and not getattr(cfg, f"{split}_size")]


def _borrow(splits: Sequence[str], new: Sequence[StoredSet], languages: list[str], out: Path) -> dict[str, int]:
    """Make dev of the new pairs, which stay in train too, and test of the parent's. Return their sizes."""
    sizes = {}
    for split in splits:
        if split == "dev":
            lines = [line for part in new if part.languages == languages for line in part.lines(out)]
        else:
            lines = (out / f"{PARENTS_TEST}.jsonl").read_bytes().splitlines(keepends=True)
        if not lines:
            raise InputError(
                "No new pair is left to train on: the sources are those of a dev or test set. Give others."
            )
        (out / f"{split}.jsonl").write_bytes(b"".join(lines))
        sizes[split] = len(lines)
        log.info("%s is %s", split, "the new pairs, none of which is held out" if split == "dev" else "the parent's")
    return sizes


def _open_sets(
    sets: Sequence[DataSet],
    splits: Sequence[str],
    files: dict[str, Path],
    fetch: Path | None,
    updates: dict[str, Update],
) -> Iterator[OpenSet]:
    """Open each set, and choose the stem that it is stored under. Only the first test set is plain `test`."""
    has_test = "test" in splits
    by_direction = {
        (data.languages, data.tag): updates[data.name] for data in sets if data.key.startswith(INHERITED_CORPUS)
    }
    for data in sets:
        paths = {name.partition(" ")[2]: path for name, path in files.items() if name.startswith(f"{data.key} ")}
        origin = " and ".join(paths[role].name for role in ("source", "target", "pairs") if role in paths)
        if is_replayed := data.key.startswith(INHERITED_CORPUS):
            origin = "the parent's memory"
        elif data.format in ("dataset", "catalogues"):
            origin = Path(str(data.path)).name
        elif fetch and not origin:
            paths["pairs"] = fetched_file(fetch, data)
            origin = data.path or paths["pairs"].name

        if data.is_training:
            stem = "train"
        elif data.purpose == "dev":
            stem = "dev" if data.key == "data.dev" else f"dev.{data.name}"
        else:
            stem = f"test.{data.name}" if has_test else "test"
            has_test = True

        has_weight_file = "weight" in paths or "word_weights" in paths
        weighted = has_weight_file or bool(data.sentence_weights_column or data.word_weights_column)
        part = StoredSet(data.name, stem, origin, list(data.languages), data.tag, weighted)
        rewritten = Counter[str]()
        entries = updates[data.name].replayed() if is_replayed else edited(read_set(data, paths), data, rewritten)
        if data.is_trained_on and not is_replayed and (update := by_direction.get((data.languages, data.tag))):
            entries = update.new_entries(entries, has_contexts=data.format in MESSAGE_FORMATS)
        if data.key == INHERITED_TEST:
            entries = _without_tag(entries, part)
        yield OpenSet(data, part, entries, rewritten)


def _without_tag(entries: Iterator[Entry], part: StoredSet) -> Iterator[Entry]:
    """A parent has published its test sources with the tag."""
    return (entry._replace(source=entry.source.removeprefix(part.tagged(""))) for entry in entries)


def _store_dev_and_test(given: Sequence[OpenSet], keep_overlap: bool, out: Path) -> Fingerprints:
    """Store the user's test sets, and the dev sets without their sentences. Return all their sources, sorted."""
    pool = Pool(sorted(given, key=lambda each: each.part.is_dev), None, out)
    if not keep_overlap:
        is_dev = pool.per_pair(each.part.is_dev for each in pool.sets)
        test_sources = np.setdiff1d(pool.source_fingerprints[pool.kept & ~is_dev], NO_TEXT)
        for side in pool.source_fingerprints, pool.target_fingerprints:  # a dev set may run in the other direction
            pool.assign(is_dev & is_among(side, test_sources), IN_TEST)
    for each in pool.sets:
        outcomes = each.pairs.count()
        if "" not in outcomes and not (each.part.stem == "dev" and IN_TEST in outcomes):  # that is split off instead
            raise _no_pairs(each)
        if each.data.checks("shift"):
            cleaning.refuse_shifted(each)
    pool.store()
    return np.sort(pool.source_fingerprints[pool.kept])


def _clean_and_split(
    pool: Pool,
    cfg: SplitConfig,
    clean: CleanConfig,
    given: Sequence[OpenSet],
    held_out: Fingerprints,
    splits: list[str],
    languages: list[str],
) -> None:
    """Decide the outcome of each training pair. `held_out` are the sources of the `given` dev and test sets."""
    for corpus in pool.sets:
        outcomes = corpus.pairs.count()
        # Unfit pairs count as pairs here, because a later check has better advice for them.
        has_pairs = any(outcome == "" or outcome in cleaning.REMEDIES for outcome in outcomes)
        # A glob such as locale/*.po also takes catalogues that nobody has translated yet. Their messages are counted.
        may_be_empty = {"untranslated", KNOWN} & outcomes.keys() or corpus.data.key.startswith(INHERITED_CORPUS)
        if corpus.data.is_trained_on and not has_pairs and not (may_be_empty and pool.kept.any()):
            raise _no_pairs(corpus)
        if corpus.data.checks("shift"):
            cleaning.drop_shifted(corpus)
    if not cfg.keep_overlap:
        splitting.drop_overlap(pool, held_out, {each.data.languages[0] for each in given})
    cleaning.drop_by_ratio_and_duplicates(pool, clean)
    for corpus in filter(_is_unreviewed, pool.sets):
        if corpus.data.cleaning(clean).noise:
            drop_noise(pool, corpus)
    cleaning.check_dropped_shares(pool, clean.max_dropped)
    if splits:
        gives_splits = pool.per_pair(corpus.data.gives_splits(languages) for corpus in pool.sets)
        sources = splitting.split_off(pool, cfg, splits, gives_splits & ~is_among(pool.source_fingerprints, held_out))
        splitting.drop_overlap(pool, sources, languages[:1])
    for corpus in pool.sets:
        splitting.keep_sample(corpus.pairs, corpus.data.train_size, cfg.split_seed)
    splitting.keep_sample(pool, cfg.train_size, cfg.split_seed)


def _is_unreviewed(corpus: OpenSet) -> bool:
    """People have approved each message of a catalogue, and a parent's memory was cleaned before."""
    return corpus.data.format not in MESSAGE_FORMATS and not corpus.data.key.startswith(INHERITED_CORPUS)


def _check_tags(sets: Sequence[DataSet], given: Sequence[OpenSet]) -> None:
    """Refuse a dev or test set with a tag that none of the training `sets` has. Its score would mean nothing."""
    tags = dict.fromkeys(data.tag for data in sets if data.is_training)
    for data in (each.data for each in given):
        if data.tag not in tags and not data.parent_task and data.checks("tag"):
            raise InputError(
                f"No corpus has the tag of {data.key} ({data.tag or 'none'}), so the model will not learn it. "
                f"Set {data.key}.tag to {' or '.join(tag or 'null' for tag in tags)}. {how_to_skip(data, 'tag')}"
            )


def _statistics(
    pool: Pool, splits: list[str], borrowed: dict[str, int], given: list[OpenSet], reversals: list[OpenSet]
) -> CorpusStats:
    """Count the pairs of all the corpora together, of each one, and of each dev and test set, and log the counts."""
    train = tally(pool.count())
    train["word_weights_fitted"] = int(pool.has_fitted_weights[pool.kept].sum())
    train["rewritten"] = dict(sum((corpus.rewritten for corpus in pool.sets), Counter()))
    scored = {each.part.stem: _describe(each) for each in given}
    for split in splits:
        dropped = scored[split]["dropped"] if split in scored else {}
        scored[split] = {"pairs": pool.count()[split], "split_off": True, "dropped": dropped}
    for split, size in borrowed.items():
        scored[split] = {"pairs": size, "split_off": True, "borrowed": True, "dropped": {}}
    stats = {"train": train, **dict(sorted(scored.items()))}
    reversed_corpora = {each.part.name: _describe(each) for each in reversals if each.data.is_training}
    for name, counts in (stats | reversed_corpora).items():
        log.info("%s has %s pairs%s", name, f"{counts['pairs']:,}", reasons(counts["dropped"]))
    if train["word_weights_fitted"]:
        log.warning("Lists of word weights that were fitted to their targets: %d.", train["word_weights_fitted"])
    stats |= {each.part.stem: _describe(each) for each in reversals if not each.data.is_training}
    corpora = {corpus.part.name: _describe(corpus) for corpus in pool.sets}
    return cast(CorpusStats, {**stats, "corpora": corpora | reversed_corpora})


def _describe(each: OpenSet) -> SetStats:
    stats: SetStats = {**describe_set(each.part, each.pairs.count()), "rewritten": dict(each.rewritten)}
    if each.data.parent_task:
        stats["parent_task"] = True
    return stats


def _no_pairs(each: OpenSet) -> InputError:
    return InputError(f"{each.part.name}: no pairs in {each.part.origin}{reasons(each.pairs.count())}. Give others.")
