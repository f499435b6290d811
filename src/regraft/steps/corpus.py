"""The `corpus` step: clean train, dev and test pairs in the inner format, with no source of train in the others."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import orjson

from regraft.base.errors import InputError, reasons
from regraft.base.records import Record
from regraft.base.storage import move
from regraft.config.data_schema import SplitConfig
from regraft.config.datasets import DataSet, splits_to_take
from regraft.config.schema import CleanConfig
from regraft.corpus import cleaning, splitting
from regraft.corpus.fingerprints import TRAINED_ON, Prints, among, as_prints, fingerprint, fold, save_sorted
from regraft.corpus.pool import Pool
from regraft.corpus.store import DROPPED, Part, as_line, write_parts
from regraft.formats.entry import Entry
from regraft.formats.reading import read_set
from regraft.steps.fetch import fetched_file

log = logging.getLogger(__name__)


def build_corpus(
    cfg: SplitConfig,
    clean: CleanConfig,
    sets: list[DataSet],
    languages: list[str],
    folder: Path,
    out: Path,
    files: dict[str, Path] | None = None,
    fetch: Path | None = None,
) -> Record:
    """`files` are named `KEY ROLE`, by their set's key. `folder` gets the dropped pairs of a run that stops."""
    to_take = splits_to_take(cfg, sets)
    opened = list(_open(sets, to_take, files or {}, fetch))
    corpora = [(data, part, entries) for data, part, entries in opened if data.is_training]
    given = [(part, entries) for data, part, entries in opened if not data.is_training]
    _check_tags(
        [part for _, part, _ in corpora],
        [part for data, part, _ in opened if not data.is_training and not data.parent_task],
    )

    with (out / DROPPED).open("wb") as dropped, (out / "pool").open("w+b") as waiting:
        stats = {part.stem: _store_given(part, entries, out, dropped) for part, entries in given}
        for data, part, _ in opened:
            if data.parent_task:
                stats[part.stem]["parent_task"] = True
        held_out = _given_sources([part for part, _ in given], out)
        pool = Pool(((data, part.origin, entries) for data, part, entries in corpora), clean, waiting)
        parts = [part for _, part, _ in corpora]
        try:
            _clean(pool, cfg, clean, [data for data, _, _ in corpora], parts, held_out, to_take, languages)
        except InputError as error:
            _store_pool(pool, waiting, parts, to_take, out, dropped)
            move(out / DROPPED, folder / DROPPED)
            raise InputError(f"{error} The dropped pairs are in {folder / DROPPED}.") from None
        fitted = _store_pool(pool, waiting, parts, to_take, out, dropped)
    (out / "pool").unlink()

    taken = [Part(split, split, "", languages, end=(out / f"{split}.jsonl").stat().st_size) for split in to_take]
    write_parts(out, [*parts, *taken, *(part for part, _ in given)], languages)
    save_sorted(out / TRAINED_ON, (side[pool.kept] for side in (pool.sources, pool.targets)))
    for split in to_take:
        rows = pool.fates == pool.code(split)
        np.save(out / f"{split}.prints.npy", np.column_stack([pool.sources[rows], pool.targets[rows]]))
        stats[split] = {"pairs": int(rows.sum()), "split_off": True, "dropped": {}}
    stats = {"train": _tally(pool.count()) | {"word_weights_fitted": fitted}} | dict(sorted(stats.items()))
    for stem, counts in stats.items():
        log.info("%s has %s pairs%s", stem, f"{counts['pairs']:,}", reasons(counts["dropped"]))
    if fitted:
        log.warning("Lists of word weights that were fitted to their targets: %d.", fitted)
    by_corpus = zip(parts, pool.spans, strict=True)
    return stats | {"corpora": {part.name: _tally(pool.count(span)) | _about(part) for part, span in by_corpus}}


def _open(
    sets: Sequence[DataSet], to_take: Sequence[str], files: dict[str, Path], fetch: Path | None
) -> Iterator[tuple[DataSet, Part, Iterator[Entry]]]:
    has_test = "test" in to_take
    for data in sets:
        own = {role.partition(" ")[2]: path for role, path in files.items() if role.startswith(f"{data.key} ")}
        origin = " and ".join(own[role].name for role in ("source", "target", "pairs") if role in own)
        if data.format == "dataset":
            origin = Path(str(data.path)).name
        elif fetch and not origin:
            own["pairs"] = fetched_file(fetch, data)
            origin = data.path or own["pairs"].name
        stem = "train" if data.is_training else "dev" if data.key == "data.dev" else "test" + f".{data.name}" * has_test
        has_test |= stem == "test"
        weighted = any(own.get(role) for role in ("weight", "word_weights")) or bool(
            data.sentence_weights_column or data.word_weights_column
        )
        yield data, Part(data.name, stem, origin, list(data.languages), data.tag, weighted), read_set(data, own)


def _store_given(part: Part, entries: Iterable[Entry], out: Path, dropped: BinaryIO) -> Record:
    """A dev or test set, with every pair that it has."""
    skipped: Counter[str] = Counter()
    prints, shape = bytearray(), []
    with (out / f"{part.stem}.jsonl").open("wb") as file:
        for line, source, target, reason, references, *_ in entries:
            record = {"source": f"{part.tag} {source}" if part.tag else source, "target": target, "line": line}
            if reason:
                skipped[reason] += 1
                dropped.write(part.dropped(record, reason))
            else:
                file.write(as_line(record | ({"references": references} if references else {})))
                prints += fingerprint(fold(source)) + fingerprint(fold(target))
                shape.append((line, len(source.encode()), len(target.encode())))
        part.end = file.tell()
    if not shape:
        raise _no_pairs(part, skipped)
    np.save(out / f"{part.stem}.prints.npy", as_prints(prints).reshape(-1, 2))
    cleaning.warn_of_shifts(part.origin, np.array(shape)[:, 0], np.array(shape)[:, 1:])
    return _tally({"": len(shape), **skipped}) | _about(part)


def _given_sources(parts: Sequence[Part], out: Path) -> Prints:
    sources = {part.stem: np.load(out / f"{part.stem}.prints.npy")[:, 0] for part in parts}
    for stem in sources.keys() - {"dev"} if "dev" in sources else ():
        if shared := len(np.intersect1d(sources["dev"], sources[stem])):
            log.warning("Sources that stand in both dev and %s: %d. Both sets are used as given.", stem, shared)
    return np.sort(np.concatenate([np.empty(0, np.uint64), *sources.values()]))


def _clean(
    pool: Pool,
    cfg: SplitConfig,
    clean: CleanConfig,
    corpora: Sequence[DataSet],
    parts: Sequence[Part],
    held_out: Prints,
    to_take: Sequence[str],
    languages: Sequence[str],
) -> None:
    turned = [data.target_lang != languages[1] for data in corpora]
    eligible = ~among(pool.sources, held_out)
    for data, part, span in zip(corpora, parts, pool.spans, strict=True):
        if data.is_trained_on and not {"", *cleaning.REMEDIES} & pool.count(span).keys():
            raise _no_pairs(part, pool.count(span))
        cleaning.warn_of_shifts(part.origin, pool.lines[span], pool.lengths[span])
        eligible[span] &= data.gives_splits(languages)
    if not cfg.keep_overlap:
        splitting.drop_overlap(pool, held_out, turned)
    if clean.max_ratio:
        cleaning.drop_lopsided(pool, clean.max_ratio)
    if clean.duplicates:
        cleaning.drop_duplicates(pool)

    name = parts[0].origin if len(parts) == 1 else "All corpora"
    cleaning.check_losses(name, int(pool.kept.sum()), pool.count(), clean.max_dropped, fatal=True)
    for part, span in zip(parts, pool.spans, strict=True):
        cleaning.check_losses(part.origin, int(pool.kept[span].sum()), pool.count(span), clean.max_dropped, fatal=False)
    if to_take:
        splitting.drop_overlap(pool, splitting.split_off(pool, cfg, to_take, eligible), turned)
    if cfg.train_size:
        splitting.keep_sample(pool, cfg.train_size, cfg.split_seed)


def _store_pool(
    pool: Pool, waiting: BinaryIO, parts: Sequence[Part], splits: Sequence[str], out: Path, dropped: BinaryIO
) -> int:
    """Write each pair where its fate sends it, and return how many in train had their word weights fitted."""
    fates, fitted = list(pool.codes), 0
    waiting.seek(0)
    with ExitStack() as stack:
        files = {fate: stack.enter_context((out / f"{fate or 'train'}.jsonl").open("wb")) for fate in ("", *splits)}
        for part, span in zip(parts, pool.spans, strict=True):
            part.start = files[""].tell()
            for code, line in zip(pool.fates[span].data, islice(waiting, span.stop - span.start), strict=True):
                if file := files.get(fates[code]):
                    file.write(line)
                    fitted += not code and part.weighted and "fitted" in orjson.loads(line)
                else:
                    dropped.write(part.dropped(orjson.loads(line), fates[code]))
            part.end = files[""].tell()
    dropped.flush()
    return fitted


def _check_tags(corpora: Sequence[Part], others: Sequence[Part]) -> None:
    for part in others:
        if part.tag not in {corpus.tag for corpus in corpora}:
            tags = " or ".join(dict.fromkeys(corpus.tag or "none" for corpus in corpora))
            log.warning(
                "No corpus has the tag of %s (%s). Set that set's tag to %s.", part.name, part.tag or "none", tags
            )


def _tally(fates: dict[str, int]) -> Record:
    """What was read is what was kept and what was dropped. Of the kept pairs, some may have gone to dev and test."""
    dropped = {fate: count for fate, count in fates.items() if fate not in ("", "dev", "test")}
    read = sum(fates.values())
    kept = read - sum(dropped.values())
    return {"read": read, "kept": kept, "pairs": fates.get("", 0), "split_off": False, "dropped": dropped}


def _about(part: Part) -> Record:
    return {"name": part.name, "file": part.origin, "languages": part.languages, "tag": part.tag}


def _no_pairs(part: Part, dropped: dict[str, int]) -> InputError:
    return InputError(f"{part.name}: no pairs in {part.origin}{reasons(dropped)}. Give others.")
