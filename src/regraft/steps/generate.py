"""The `generate` step: a model translates text, and the translations become a corpus of synthetic pairs."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypedDict

from regraft.base import signals
from regraft.base.errors import InputError, reasons
from regraft.base.logs import PROGRESS, bar
from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import CHECKPOINTS, POSITION, STATS
from regraft.config.datasets import DataSet
from regraft.config.schema import CleanConfig, GenerateConfig
from regraft.corpus import cleaning
from regraft.corpus.held_out import HeldOut
from regraft.corpus.pool import OpenSet, Pool
from regraft.corpus.store import StoredSet, read_parts, untagged_records, write_parts
from regraft.formats.entry import Entry
from regraft.inference.generation import Generated, Generator
from regraft.models.ranks import Ranks, join_ranks
from regraft.reports.records import GenerateStats
from regraft.steps.stats import describe_set, tally

SHARD_SENTENCES = 1000
"""A stopped step loses at most this many translations on each rank."""


class ShardRecord(TypedDict):
    outputs: list[Generated]


SHARD: RecordFile[ShardRecord] = RecordFile("shard.json")


class Text(NamedTuple):
    """A stored set whose sources are to be translated."""

    folder: Path
    part: StoredSet
    size: int
    tag: str | None
    """The tag of the pairs that are made of it."""

    def shards(self) -> Iterator[tuple[RecordFile[ShardRecord], list[Record]]]:
        """Yield the records in runs, each with the file for its translations."""
        records = untagged_records(self.folder, self.part, [self.part])
        for number, run in enumerate(iter(lambda: list(islice(records, SHARD_SENTENCES)), [])):
            yield SHARD.named(f"{self.part.name}-{number:09}.json"), run


log = logging.getLogger(__name__)


def generate(
    cfg: GenerateConfig,
    clean: CleanConfig,
    languages: list[str],
    backwards: bool,
    prefix: str | None,
    tag: str | None,
    corpus: Path,
    model: Path,
    folder: Path,
    out: Path,
    monolingual: Path | None = None,
) -> GenerateStats:
    """Make pairs in the two `languages`. Every rank calls this and translates some shards, and the first writes.

    With `backwards`, monolingual text gives the targets, and the model translates them into sources. Otherwise the
    model is a teacher, which translates the training pairs' sources and any monolingual text in their language.
    `prefix` is for the model, and `tag` for the pairs that are made of monolingual text.
    """
    ranks = join_ranks(on_cpu=cfg.precision == "int8")
    direction = languages[::-1] if backwards else languages
    texts = [*([] if backwards else _sources(corpus, languages)), *_monolingual(monolingual, direction[0], tag)]
    if not texts:
        raise InputError(f"There is no text in {direction[0]} to translate into {direction[1]}. Check the languages.")
    _translate(Generator(model / "model", cfg, direction, prefix), texts, folder, ranks)
    if not ranks.is_first:
        return {"train": tally({}), "corpora": {}}

    held_out = HeldOut(corpus, read_parts(corpus))
    parts = [StoredSet(text.part.name, "train", text.part.origin, languages, text.tag) for text in texts]
    sets = [DataSet(key=f"data.corpora.{part.name}", tag=part.tag) for part in parts]
    entries = [_entries(text, folder, backwards, held_out) for text in texts]
    pool = Pool(list(map(OpenSet, sets, parts, entries)), clean, out)
    cleaning.drop_by_ratio_and_duplicates(pool, clean)
    pool.store()
    write_parts(out, parts, languages)
    counts = tally(pool.count())
    _check_yield(counts["pairs"], counts["dropped"], clean.max_dropped)
    by_corpus = {each.part.name: describe_set(each.part, each.pairs.count()) for each in pool.sets}
    return {"train": counts, "corpora": by_corpus}


def _sources(corpus: Path, languages: list[str]) -> list[Text]:
    counts = STATS.read(corpus)["corpora"]
    parts = [part for part in read_parts(corpus, "train") if part.languages == languages and not part.is_reversed]
    return [Text(corpus, part, counts[part.name]["pairs"], part.tag) for part in parts if part.end > part.start]


def _monolingual(folder: Path | None, language: str, tag: str | None) -> list[Text]:
    if not folder:
        return []
    counts = STATS.read(folder)["texts"]
    parts = [part for part in read_parts(folder) if part.languages[0] == language]
    return [Text(folder, part, counts[part.name]["pairs"], tag) for part in parts]


def _translate(generator: Generator, texts: Sequence[Text], folder: Path, ranks: Ranks) -> None:
    """Write the shards that no earlier attempt has. In each turn every rank takes one, and then they all may stop."""
    saved = folder / CHECKPOINTS
    names = [path.name for path in saved.glob("[!.]*.json")]  # a file with a dot in front is a draft
    finished = ranks.broadcast({name: len(SHARD.named(name).read(saved)["outputs"]) for name in names})
    done, total = sum(finished.values()), sum(text.size for text in texts)
    if done:
        log.info("resuming after %s sentences", f"{done:,}")
    pending = ((text, file, run) for text in texts for file, run in text.shards() if file.name not in finished)
    with bar("generate", total, "sentences", done, shown=ranks.is_first) as shown:
        while turn := list(islice(pending, ranks.count)):
            for text, file, run in turn[ranks.shard]:
                outputs = generator.translate([record["source"] for record in run], text.tag)
                file.write(saved, {"outputs": outputs})
            [stops] = ranks.sum(len(signals.received))
            shown.update(count := sum(len(run) for *_, run in turn))
            done += count
            log.log(PROGRESS, "%d/%d sentences", done, total)
            if ranks.is_first:
                POSITION.write(folder, {"done": done, "total": total})
            if stops and done < total:
                raise signals.Stopped(f"saved and stopped after {done:,} of {total:,} sentences")


def _entries(text: Text, folder: Path, backwards: bool, held_out: HeldOut) -> Iterator[Entry]:
    for file, run in text.shards():
        for record, (translation, problem) in zip(run, file.read(folder / CHECKPOINTS)["outputs"], strict=True):
            source, target = (translation, record["source"]) if backwards else (record["source"], translation)
            yield Entry(record["line"], source, target, problem or held_out.reason_to_drop(source, target))


def _check_yield(kept: int, dropped: dict[str, int], max_dropped: float) -> None:
    lost = sum(dropped.values())
    if lost <= max_dropped * (kept + lost) and kept:
        log.info("made %s pairs%s", f"{kept:,}", reasons(dropped))
        return
    message = (
        f"{lost:,} of {kept + lost:,} translations are of no use{reasons(dropped)}. "
        "Train the model that makes them for longer, or name a better one."
    )
    if not kept:
        raise InputError(message)
    log.warning("%s", message)
