"""The config keys under `data`: which sets of pairs there are, and how each is read. See `schema.py` for the rules."""

import codecs
import re
from dataclasses import Field, dataclass, fields
from typing import Any

from regraft.config.fields import LANGUAGE, SIZE, Allowed, at_least, between, one_of, setting, some_of
from regraft.config.file_formats import FORMATS
from regraft.config.shared_schema import DataRoot

SPLITS = ("train", "dev", "test")
NAMED = ("corpora", "tests", "devs")
MONOLINGUAL = ("monolingual", "source_monolingual")
MONOLINGUAL_KEYS = ("path", "encoding", "normalize", "as_written", "skip_checks", "drop_lines", "train_size", "clean")
SET_KEY = re.compile(
    rf"(?P<set>data\.(?:{'|'.join(SPLITS + MONOLINGUAL)}|(?:{'|'.join(NAMED)})\.(?P<name>[^.]+)))(?:\.(?P<key>.+))?"
)
SET_NAME = re.compile(r"[\w-]{1,50}")
HUB = "hf:"
"""Starts the path of a data set on the Hugging Face hub."""

CHECKS = ("filler", "keys", "language", "shift", "tag")
"""The checks that judge a set by its looks, and so may be wrong."""


def is_encoding(name: str) -> bool:
    try:
        codecs.getincrementaldecoder(name)
        return isinstance("a".encode(name), bytes)
    except (LookupError, ValueError):
        return False


COLUMN = Allowed("a name, or a number from 1", lambda name: name.strip())
LOSS_WEIGHT = between(0, 1_000_000)


@dataclass(kw_only=True)
class ReadConfig:
    """Under `data` these hold for every set, and under a set for that one."""

    source_lang: str | None = setting("The language to translate from. Required.", LANGUAGE)
    target_lang: str | None = setting("The language to translate into. Required.", LANGUAGE)
    tag: str | None = setting("Text put before each source, such as `<legal>`.")
    format: str | None = setting("Unset: by the file's suffix.", one_of(*FORMATS))
    encoding: str | None = setting(
        "Of a text file without a byte-order mark. Unset: what a PO file names, or UTF-8. XML always names its own.",
        Allowed("an encoding such as cp1252 or utf-16", is_encoding),
    )
    normalize: str | None = setting(
        "Rewrite the text in this normal form of Unicode. Unset: NFC, unless `as_written` is set.",
        one_of("NFC", "NFD", "NFKC"),
    )
    as_written: bool | None = setting(
        "Keep the text's subword marks, entities, spaces around punctuation and normal form.", default=False
    )
    skip_checks: list[str] | None = setting(
        "The [checks](data.md#checks) that are wrong about your data.", some_of(*CHECKS)
    )
    source_column: str | None = setting(
        "The sources' column, by name or from 1. In TMX, TBX, XLIFF and PO, the language's tag. "
        "Unset: found by the language.",
        COLUMN,
    )
    target_column: str | None = setting("The same for the target.", COLUMN)
    where: dict[str, list[str]] | None = setting(
        "Read only the rows with such values, as in `data.where.domain=legal`."
    )
    header: bool | None = setting("Whether a table names its columns. Unset: found.")
    delimiter: str | None = setting(
        "Between the cells of CSV or TSV. Unset: found.",
        Allowed("one character", lambda text: len(text) == 1 and text not in '"\r\n'),
    )
    quoting: bool | None = setting(
        "Whether quotes enclose cells, as a spreadsheet writes them. Unset: yes for CSV, and found for TSV."
    )
    skip_bad_rows: bool | None = setting(
        "Drop and count the broken rows, JSON lines, XML units and PO messages, where the run would stop.",
        default=False,
    )
    keep_unreviewed: bool | None = setting(
        "Read PO's fuzzy messages too, and XLIFF's segments that are drafts, stale or in need of review.", default=False
    )
    subset: str | None = setting(
        "A workbook's sheet, the key of a JSON file's list, or a Hugging Face data set's subset."
    )
    split: str | None = setting("Of a Hugging Face data set. Unset: `train`, `validation` or `test`, by the set's use.")
    revision: str | None = setting("A Hugging Face data set's branch, tag or commit. Unset: the newest at first use.")

    def checks(self, name: str) -> bool:
        """Tell whether one of the `CHECKS` is made."""
        return name not in (self.skip_checks or ())


@dataclass(kw_only=True)
class TrainingKeys:
    weight: float = setting("Its weight in [the mix](data.md#mixing).", between(0, 1_000_000), default=1.0)
    loss_weight: float = setting("Multiplies the loss of its pairs.", LOSS_WEIGHT, default=1.0)
    train_size: int | float | None = setting("Train on a sample of this corpus of this size.", SIZE)
    train_only: bool = setting("Never split dev or test off this corpus.", default=False)
    clean: dict[str, Any] | None = setting(
        "Keys of `clean` for this corpus alone, as in `data.corpora.terms.clean.copies=false`."
    )
    sentence_weights_column: str | None = setting("Has a loss weight for each pair.", COLUMN)
    sentence_weights_file: str | None = setting("The same, a line for each pair.", counts=False, names="file")
    word_weights_column: str | None = setting("Has a loss weight for each word of the target.", COLUMN)
    word_weights_file: str | None = setting("The same, a line for each pair.", counts=False, names="file")
    word_weights_tolerance: int = setting(
        "A list of word weights that is off by fewer words than this is fitted. With more, the pair is dropped.",
        at_least(0),
        default=2,
    )


@dataclass(kw_only=True)
class ScoringKeys:
    parent_task: bool = setting(
        "The set is of the parent's own task, and shows [what the child forgets](experiments.md#forgetting).",
        default=False,
    )
    reference_columns: list[str] | None = setting("Columns with further references.")
    reference_files: list[str] | None = setting(
        "Files with further references, a line for each pair.", counts=False, names="file"
    )


@dataclass(kw_only=True)
class SetConfig(ScoringKeys, TrainingKeys, ReadConfig):
    path: str | None = setting(
        "A file, the stem of two line-aligned files, a saved data set, or `hf:NAME`.", counts=False, names="file"
    )
    drop_lines: list[str] | None = setting(
        "Drop the pairs that start on these lines of the file, as in `[12,700-760]`."
    )
    as_written: bool | None = setting("Unset: as `data.as_written`.")
    skip_bad_rows: bool | None = setting("Unset: as `data.skip_bad_rows`.")
    keep_unreviewed: bool | None = setting("Unset: as `data.keep_unreviewed`.")


@dataclass(kw_only=True)
class SplitConfig:
    train_size: int | float | None = setting("Train on a [random sample](data.md#samples) of this size.", SIZE)
    dev_size: int | float | None = setting(
        "The pairs to split off for dev. Unset: 5% of the distinct sources, and at most 1,000.", SIZE
    )
    test_size: int | float | None = setting("The same for test.", SIZE)
    split_seed: int = setting(
        "The seed of the split and of that sample, which `seed` leaves alone.", at_least(0), default=0
    )
    keep_overlap: bool = setting(
        "Keep training pairs whose source stands in a given dev or test set, and dev pairs that stand in test.",
        default=False,
    )


@dataclass(kw_only=True)
class DataConfig(DataRoot, SplitConfig, ReadConfig):
    train: SetConfig | None = setting("The training pairs (`--train`).", counts=False)
    dev: SetConfig | None = setting(
        "The pairs that choose the best checkpoint (`--dev`). Split off when absent.", counts=False
    )
    test: SetConfig | None = setting(
        "The pairs that are scored (`--test`). Split off when no test set is given, or `data.test_size` is set.",
        counts=False,
    )
    corpora: dict[str, SetConfig] | None = setting("More training corpora, each under a name.")
    tests: dict[str, SetConfig] | None = setting("More test sets, each under a name.")
    devs: dict[str, SetConfig] | None = setting(
        "More dev sets, each under a name. The best checkpoint has the lowest mean of all dev sets' losses."
    )
    monolingual: SetConfig | None = setting(
        "Text in the target language, a sentence on each line, to [learn from](scarce.md#monolingual-text).",
        counts=False,
    )
    source_monolingual: SetConfig | None = setting(
        "Text in the source language, for a teacher or for the other direction.", counts=False
    )
    both_directions: bool = setting("The child also learns target to source.", default=False)
    language_tags: bool | None = setting(
        "Give each set without a `tag` one that names its target language, such as `<2cs>`. "
        "Unset: where [several directions](scarce.md#several-directions) need it."
    )


def purpose_of(key: str) -> str:
    """Return what the set at `key` is for: `train`, `dev` or `test`. Monolingual text is for training."""
    section = key.split(".")[1].removesuffix("s")
    return section if section in SPLITS else "train"


def keys_for(key: str) -> dict[str, Field[Any]]:
    """The keys that the set at `key` may have."""
    if key.removeprefix("data.") in MONOLINGUAL:
        return {entry.name: entry for entry in fields(SetConfig) if entry.name in MONOLINGUAL_KEYS}
    others = {entry.name for entry in fields(ScoringKeys if purpose_of(key) == "train" else TrainingKeys)}
    return {entry.name: entry for entry in fields(SetConfig) if entry.name not in others}
