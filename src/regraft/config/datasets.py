"""An experiment's sets of pairs, each with all the settings that hold for it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any

from regraft.base.errors import InputError
from regraft.config.data_schema import (
    HUB,
    NAMED,
    SPLITS,
    DataConfig,
    ReadConfig,
    SetConfig,
    SplitConfig,
    purpose_of,
)
from regraft.config.fields import setting
from regraft.config.read_options import ReadOptions
from regraft.config.schema import CleanConfig

INHERITED_TEST = "inherited.tests.parent"
"""The key of the parent's test set in an update. The user's config has no such set."""
PARENTS_TEST = "test.parent"
"""The stem of that set."""
INHERITED_CORPUS = "inherited.corpora.parent"
"""So start the keys of the parent's own pairs, which an update replays."""
LINE_RANGE = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12}))?")


@dataclass(kw_only=True)
class DataSet(SetConfig, ReadOptions):
    key: str = setting("Where the config has it, such as `data.corpora.news`.", default=MISSING)
    reverses: str | None = setting("It has no file, but the swapped pairs of this corpus, or of `dev` or `test`.")

    @property
    def name(self) -> str:
        return self.key.rpartition(".")[2]

    @property
    def is_training(self) -> bool:
        return self.purpose == "train"

    @property
    def purpose(self) -> str:
        return purpose_of(self.key)

    @property
    def on_hub(self) -> bool:
        return str(self.path).startswith(HUB)

    @property
    def is_trained_on(self) -> bool:
        return self.is_training and bool(self.weight and self.loss_weight)

    def gives_splits(self, languages: Sequence[str]) -> bool:
        """Whether dev and test may be split off it, in an experiment for these languages."""
        return self.is_trained_on and not self.train_only and self.languages == tuple(languages)

    @property
    def dropped_ranges(self) -> list[range]:
        """The lines that `drop_lines` names, sorted by their starts."""
        ranges = []
        for text in self.drop_lines or ():
            match = LINE_RANGE.fullmatch(text)
            if not match or not (lines := range(int(match[1]), int(match[2] or match[1]) + 1)):
                raise InputError(f"{self.key}.drop_lines: {text!r} names no lines. Write it like [12,700-760].")
            ranges.append(lines)
        return sorted(ranges, key=lambda lines: lines.start)

    def cleaning(self, shared: CleanConfig) -> CleanConfig:
        """Return the rules that this corpus is cleaned by."""
        return replace(shared, **self.clean or {})


def sets_of(cfg: DataConfig, fetched: bool = False) -> list[DataSet]:
    """Return the sets in the config's order. With `fetched`, a package gives the pairs if no corpus is named."""
    given = {f"data.{split}": getattr(cfg, split) for split in SPLITS}
    given |= {f"data.{kind}.{name}": data for kind in NAMED for name, data in (getattr(cfg, kind) or {}).items()}
    if fetched and not cfg.corpora and not (cfg.train and cfg.train.path):
        given["data.train"] = replace(cfg.train or SetConfig(), format="po")
    shared = {entry.name: getattr(cfg, entry.name) for entry in fields(ReadConfig)}
    sets = [_with_shared(key, data, shared) for key, data in given.items() if data]
    if cfg.both_directions if cfg.language_tags is None else cfg.language_tags:
        return [replace(data, tag=data.tag or language_tag(str(data.target_lang))) for data in sets]
    return sets


def monolingual_texts(cfg: DataConfig) -> list[DataSet]:
    """Return the texts without a translation. Each has its one language on both sides."""
    given = {
        "data.monolingual": (cfg.monolingual, cfg.target_lang),
        "data.source_monolingual": (cfg.source_monolingual, cfg.source_lang),
    }
    shared = {name: getattr(cfg, name) for name in ("encoding", "normalize", "as_written", "skip_checks")}
    return [
        _with_shared(key, data, shared | {"source_lang": language, "target_lang": language})
        for key, (data, language) in given.items()
        if data
    ]


def language_tag(target_lang: str) -> str:
    return f"<2{target_lang}>"


def _with_shared(key: str, data: SetConfig, shared: Mapping[str, Any]) -> DataSet:
    return DataSet(key=key, **{**shared, **{name: value for name, value in vars(data).items() if value is not None}})


def splits_to_take(cfg: SplitConfig, sets: Sequence[DataSet]) -> list[str]:
    """Return which of test and dev are split off the training pairs."""
    tests = {data.key for data in sets if data.purpose == "test"} - {INHERITED_TEST}
    has_test = "data.test" in tests or (tests and not cfg.test_size)
    is_given = {"test": has_test, "dev": any(data.key == "data.dev" for data in sets)}
    return [split for split in is_given if not is_given[split]]


def check_sets(cfg: DataConfig, fetched: bool = False) -> None:
    if not cfg.source_lang or not cfg.target_lang:
        raise InputError("Name both languages, as in data.source_lang=en data.target_lang=cs.")
    sets = sets_of(cfg, fetched)
    for text in monolingual_texts(cfg):
        if not text.path:
            raise InputError(f"{text.key} has keys but no path. Set {text.key}.path.")
        _ = text.dropped_ranges
    for data in sets:
        if not data.path and not (fetched and data.key == "data.train" and not cfg.corpora):
            raise InputError(f"{data.key} has keys but no path. Set {data.key}.path.")
        check_set(data)
    if not any(data.is_trained_on for data in sets):
        raise InputError("Every corpus has a weight or loss_weight of 0. Raise one.")
    languages = cfg.source_lang, cfg.target_lang
    if (splits := splits_to_take(cfg, sets)) and not any(data.gives_splits(languages) for data in sets):
        raise InputError(
            f"No corpus can give a {splits[0]} set: each is train_only, or not {' to '.join(languages)}. "
            f"Name one with --{splits[0]}."
        )


def check_set(data: DataSet) -> None:
    """Refuse keys of one set that contradict each other."""
    if data.source_lang == data.target_lang:
        raise InputError(
            f"{data.option('source_lang')} and {data.option('target_lang')} are both {data.source_lang}. "
            "The sides need different names, such as src and tgt."
        )
    if data.key.count(".") == 2 and data.name in SPLITS:
        raise InputError(f"{data.key}: the name {data.name} belongs to data.{data.name}. Choose another.")
    if data.tag and (data.tag != data.tag.strip() or not data.tag.isprintable()):
        raise InputError(f"{data.option('tag')} has a line break, or white space at an end. Remove it.")
    _ = data.dropped_ranges  # refuses what names no lines
    for kind in ("sentence_weights", "word_weights"):
        if getattr(data, f"{kind}_column") and getattr(data, f"{kind}_file"):
            raise InputError(f"{data.key} has both {kind}_column and {kind}_file. Choose one.")
