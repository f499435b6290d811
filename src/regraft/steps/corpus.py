"""The `corpus` step: reads, cleans and splits the pairs, and keeps the sources of dev and test out of train."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from regraft.base.equal_text import fold
from regraft.base.errors import InputError, reasons
from regraft.base.storage import move
from regraft.config.data_schema import SplitConfig
from regraft.config.datasets import INHERITED_TEST, DataSet, splits_to_take
from regraft.config.schema import CleanConfig
from regraft.corpus import cleaning, splitting
from regraft.corpus.edits import edited, how_to_skip
from regraft.corpus.fingerprints import (
    TRAINED_ON,
    Fingerprints,
    fingerprint,
    is_among,
    save_sorted,
    unpack_fingerprints,
)
from regraft.corpus.pool import Pool, store_pool
from regraft.corpus.reversal import store_reversed
from regraft.corpus.store import DROPPED, StoredSet, as_line, sample_set, write_parts
from regraft.corpus.wrong_language import check_languages
from regraft.formats.entry import Entry
from regraft.formats.reading import read_set
from regraft.reports.records import CorpusStats, SetStats
from regraft.steps.fetch import fetched_file
from regraft.steps.stats import describe_set, tally

IN_TEST = "also in test"

log = logging.getLogger(__name__)


class OpenSet(NamedTuple):
    """A set's settings, the record of where it will be stored, and its entries, which are still to be read."""

    data: DataSet
    part: StoredSet
    entries: Iterator[Entry]
    rewritten: Counter[str]
    """Counts the entries whose text was changed, as they are read."""


def build_corpus(
    cfg: SplitConfig,
    clean: CleanConfig,
    sets: list[DataSet],
    languages: list[str],
    folder: Path,
    out: Path,
    files: dict[str, Path] | None = None,
    fetch: Path | None = None,
    reversed_sets: list[DataSet] | None = None,
) -> CorpusStats:
    """Store the train, dev and test sets in `out`, and then the `reversed_sets` that are made from them.

    The keys of `files` are `KEY ROLE`, where KEY is a set's config key. If the step stops because too many pairs
    are unfit, it leaves the dropped ones in its `folder`.
    """
    splits = splits_to_take(cfg, sets)
    opened = list(_open_sets(sets, splits, files or {}, fetch))
    corpora = [open_set for open_set in opened if open_set.data.is_training]
    given = [open_set for open_set in opened if not open_set.data.is_training]
    train_parts = [corpus.part for corpus in corpora]
    _check_tags([*(corpus.data for corpus in corpora), *(reversed_sets or ())], [each.data for each in given])

    with (out / DROPPED).open("wb") as dropped, (out / "pool").open("w+b") as pool_file:
        stats, held_out = _store_dev_and_test(given, cfg.keep_overlap, out, dropped)
        if "dev" in stats and not stats["dev"]["pairs"]:
            log.warning("Every sentence of dev is in test too, so a dev set is split off the training pairs instead.")
            given = [each for each in given if each.part.stem != "dev"]
            splits.append("dev")
        pool = Pool(((data, part.origin, entries) for data, part, entries, _ in corpora), clean, pool_file)
        try:
            _clean_and_split(pool, cfg, clean, corpora, held_out, splits, languages)
        except InputError as error:
            store_pool(pool, pool_file, train_parts, splits, out, dropped)
            move(out / DROPPED, folder / DROPPED)
            raise InputError(f"{error} The dropped pairs are in {folder / DROPPED}.") from None
        fitted_count = store_pool(pool, pool_file, train_parts, splits, out, dropped)
    (out / "pool").unlink()

    split_parts = [
        StoredSet(split, split, "", languages, end=(out / f"{split}.jsonl").stat().st_size) for split in splits
    ]
    parts = [*train_parts, *split_parts, *(each.part for each in given)]
    reversals = list(store_reversed(out, parts, reversed_sets)) if reversed_sets else []
    write_parts(out, [*parts, *(part for part, _ in reversals)], languages)
    fingerprints = pool.source_fingerprints, pool.target_fingerprints
    save_sorted(out / TRAINED_ON, (side[pool.kept] for side in fingerprints))
    for split in splits:
        stats[split] = {
            "pairs": pool.count()[split],
            "split_off": True,
            "dropped": stats[split]["dropped"] if split in stats else {},
        }
    _compare_sets([*corpora, *given], out)

    train_stats = tally(pool.count())
    train_stats["word_weights_fitted"] = fitted_count
    train_stats["rewritten"] = dict(sum((corpus.rewritten for corpus in corpora), Counter()))
    stats = {"train": train_stats} | {stem: stats[stem] for stem in sorted(stats)}
    for stem, counts in stats.items():
        log.info("%s has %s pairs%s", stem, f"{counts['pairs']:,}", reasons(counts["dropped"]))
    if fitted_count:
        log.warning("Lists of word weights that were fitted to their targets: %d.", fitted_count)
    by_corpus = {
        part.name: describe_set(part, pool.count(span)) for part, span in zip(train_parts, pool.spans, strict=True)
    }
    for corpus in corpora:
        by_corpus[corpus.part.name]["rewritten"] = dict(corpus.rewritten)
    for part, outcomes in reversals:
        if part.stem == "train":
            by_corpus[part.name] = counts = describe_set(part, outcomes)
            log.info("%s has %s pairs%s", part.name, f"{counts['pairs']:,}", reasons(counts["dropped"]))
        else:
            stats[part.stem] = describe_set(part, outcomes)
    return cast(CorpusStats, {**stats, "corpora": by_corpus})


def _open_sets(
    sets: Sequence[DataSet], splits: Sequence[str], files: dict[str, Path], fetch: Path | None
) -> Iterator[OpenSet]:
    """Open each set, and choose the stem that it is stored under. Only the first test set is plain `test`."""
    has_test = "test" in splits
    for data in sets:
        paths = {name.partition(" ")[2]: path for name, path in files.items() if name.startswith(f"{data.key} ")}
        origin = " and ".join(paths[role].name for role in ("source", "target", "pairs") if role in paths)
        if data.format == "dataset":
            origin = Path(str(data.path)).name
        elif fetch and not origin:
            paths["pairs"] = fetched_file(fetch, data)
            origin = data.path or paths["pairs"].name

        if data.is_training:
            stem = "train"
        elif data.key == "data.dev":
            stem = "dev"
        elif data.purpose == "dev":
            stem = f"dev.{data.name}"
        else:
            stem = f"test.{data.name}" if has_test else "test"
            has_test = True

        has_weight_file = "weight" in paths or "word_weights" in paths
        weighted = has_weight_file or bool(data.sentence_weights_column or data.word_weights_column)
        part = StoredSet(data.name, stem, origin, list(data.languages), data.tag, weighted)
        rewritten = Counter[str]()
        yield OpenSet(data, part, edited(read_set(data, paths), data, rewritten), rewritten)


def _store_dev_and_test(
    given: Sequence[OpenSet], keep_overlap: bool, out: Path, dropped: BinaryIO
) -> tuple[dict[str, SetStats], Fingerprints]:
    """Store the test sets that the user gave, and then the dev sets without their sentences.

    Return the counts by stem, and the sorted fingerprints of all sources.
    """
    stats, test_sources, all_sources = {}, set[bytes](), set[bytes]()
    for each in sorted(given, key=lambda each: each.part.is_dev):
        stats[each.part.stem], sources = _store_given(each, test_sources if each.part.is_dev else set(), out, dropped)
        all_sources |= sources
        if not each.part.is_dev and not keep_overlap:
            test_sources |= sources - {fingerprint("")}
    return stats, np.sort(unpack_fingerprints(b"".join(all_sources)))


def _store_given(given: OpenSet, test_sources: set[bytes], out: Path, dropped: BinaryIO) -> tuple[SetStats, set[bytes]]:
    """Store a dev or test set, less the pairs with a side among `test_sources`. Return its counts and its sources."""
    data, part, entries, rewritten = given
    skipped: Counter[str] = Counter()
    sources, lines, lengths = set(), [], []
    with (out / f"{part.stem}.jsonl").open("wb") as file:
        for line, source, target, reason, references, *_ in entries:
            if data.key == INHERITED_TEST and part.tag:  # the parent published its sources with the tag
                source = source.removeprefix(f"{part.tag} ")
            record = {"source": part.tagged(source), "target": target, "line": line}
            sides = fingerprint(fold(source)), fingerprint(fold(target))  # a dev set may run in the other direction
            if reason := reason or ("" if test_sources.isdisjoint(sides) else IN_TEST):
                skipped[reason] += 1
                dropped.write(part.dropped(record, reason))
            else:
                file.write(as_line(record | ({"references": references} if references else {})))
                sources.add(sides[0])
                lines.append(line)
                lengths.append((len(source.encode()), len(target.encode())))
        part.end = file.tell()
    if not lines and not (part.stem == "dev" and IN_TEST in skipped):  # that one is split off instead
        raise _no_pairs(part, skipped)
    if lines and data.checks("shift"):
        cleaning.refuse_shifted(data, part.origin, np.array(lines), np.array(lengths))
    stats = describe_set(part, {"": len(lines), **skipped})
    stats["rewritten"] = dict(rewritten)
    if data.parent_task:
        stats["parent_task"] = True
    return stats, sources


def _clean_and_split(
    pool: Pool,
    cfg: SplitConfig,
    clean: CleanConfig,
    corpora: Sequence[OpenSet],
    held_out: Fingerprints,
    splits: Sequence[str],
    languages: Sequence[str],
) -> None:
    """Decide the outcome of each pair in the pool. `held_out` are the sources of the given dev and test sets."""
    has_other_target_language = [corpus.data.target_lang != languages[1] for corpus in corpora]
    may_be_split_off = ~is_among(pool.source_fingerprints, held_out)
    for (data, part, *_), span in zip(corpora, pool.spans, strict=True):
        # Unfit pairs count as pairs here, because a later check has better advice for them.
        has_pairs = any(outcome == "" or outcome in cleaning.REMEDIES for outcome in pool.count(span))
        # A glob such as locale/*.po also takes catalogues that nobody has translated yet. Their messages are counted.
        is_untranslated = len(corpora) > 1 and "untranslated" in pool.count(span) and pool.kept.any()
        if data.is_trained_on and not has_pairs and not is_untranslated:
            raise _no_pairs(part, pool.count(span))
        if data.checks("shift"):
            cleaning.drop_shifted(pool, span, part.origin)
        may_be_split_off[span] &= data.gives_splits(languages)
    if not cfg.keep_overlap:
        splitting.drop_overlap(pool, held_out, has_other_target_language)
    cleaning.drop_by_ratio_and_duplicates(pool, [corpus.data for corpus in corpora], clean)
    _check_dropped_shares(pool, corpora, clean.max_dropped)
    if splits:
        split_off_sources = splitting.split_off(pool, cfg, splits, may_be_split_off)
        splitting.drop_overlap(pool, split_off_sources, has_other_target_language)
    for corpus, span in zip(corpora, pool.spans, strict=True):
        if corpus.data.train_size:
            splitting.keep_sample(pool, corpus.data.train_size, cfg.split_seed, span)
    if cfg.train_size:
        splitting.keep_sample(pool, cfg.train_size, cfg.split_seed)


def _check_dropped_shares(pool: Pool, corpora: Sequence[OpenSet], limit: float) -> None:
    """Stop if too many of all the pairs are unfit, and warn of each corpus of which too many are."""
    data, part, *_ = corpora[0]
    name = part.origin if len(corpora) == 1 else "All corpora"
    section = f"{data.key}.clean" if len(corpora) == 1 and data.clean else "clean"
    cleaning.check_dropped_share(name, pool.count(), limit, section, fatal=True)
    for (data, part, *_), span in zip(corpora, pool.spans, strict=True):
        cleaning.check_dropped_share(part.origin, pool.count(span), limit, f"{data.key}.clean", fatal=False)


def _check_tags(sets: Sequence[DataSet], given: Sequence[DataSet]) -> None:
    """Refuse a dev or test set with a tag that none of the training `sets` has. Its score would mean nothing."""
    tags = dict.fromkeys(data.tag for data in sets if data.is_training)
    for data in given:
        if data.tag not in tags and not data.parent_task and data.checks("tag"):
            raise InputError(
                f"No corpus has the tag of {data.key} ({data.tag or 'none'}), so the model will not learn it. "
                f"Set {data.key}.tag to {' or '.join(tag or 'null' for tag in tags)}. {how_to_skip(data, 'tag')}"
            )


def _compare_sets(opened: Sequence[OpenSet], out: Path) -> None:
    """Refuse stored sets that do not go with the others. The largest corpus sets the standard."""
    ranked = sorted(opened, key=lambda each: (not each.data.is_training, each.part.start - each.part.end))
    check_languages([(data, sample_set(out, part)) for data, part, *_ in ranked])


def _no_pairs(part: StoredSet, dropped: dict[str, int]) -> InputError:
    return InputError(f"{part.name}: no pairs in {part.origin}{reasons(dropped)}. Give others.")
