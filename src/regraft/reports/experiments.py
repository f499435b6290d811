"""Reads the folders under `experiments/`."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast
from unicodedata import normalize

import yaml

from regraft.base.errors import InputError
from regraft.base.migrations import metrics_from_format_1
from regraft.base.records import Record, RecordFile
from regraft.base.stems import by_stem
from regraft.base.step_folder import STATS, read_stats
from regraft.config.keys import by_dotted_key
from regraft.config.migrations import STORED_CONFIG, read_stored
from regraft.inference.decoded_sets import read_texts, without_tag
from regraft.inference.metrics import TRANSLATION, References, Scoring, chrf, task_of
from regraft.inference.unseen import without_lines
from regraft.reports.records import Metrics, ReportStats, SetScores, counts_by_stem

METRICS: RecordFile[Metrics] = RecordFile("metrics.json", format=2, upgrades={1: metrics_from_format_1})
PAGE = "report.html"
REPORT_LOCK = ".report.lock"
"""In the results folder. Whoever publishes an experiment or writes the overview holds it."""
PUBLISHED_FOLDERS = "model|ctranslate2|memory|memory/[0-9]+(?:/spare)?"
PUBLISHED_FILES = "|".join(
    [
        r"(?:dev|test)(?:\.[\w-]+)?\.(?:src|hyp|ref\d*|delivered|mbr|matches|labels|terms|ark)",
        r"(?:metrics|layers|provenance)\.json|(?:dropped|log|rows)\.jsonl|report\.html|config\.yaml|trained_on\.npy",
        f"(?:{PUBLISHED_FOLDERS})/[^/]+",
    ]
)
"""Patterns for what `report` writes into an experiment's folder."""

log = logging.getLogger(__name__)


class Sentence(NamedTuple):
    line: int
    source: str
    output: str
    references: list[str]
    chrf: float


class ScoredSet(NamedTuple):
    stem: str
    """The start of its files' names: `test`, `test.NAME`, `dev` or `dev.NAME`."""
    scores: SetScores
    sources: Sequence[str]
    outputs: Sequence[str]
    references: References
    tags: tuple[str, ...]
    """Those of all the experiment's sets. One may stand before each source."""

    @property
    def identity(self) -> str:
        """Equal for two sets with the same sources and references, whatever their tags and their normal form."""
        sources = [without_tag(source, self.tags) for source in self.sources]
        texts = [[normalize("NFC", text) for text in column] for column in (sources, *self.references)]
        return hashlib.sha256(json.dumps(texts).encode()).hexdigest()

    @property
    def scored_sentences(self) -> tuple[str, tuple[int, ...]]:
        """Equal for two sets whose scores are on the same sentences, and so can be ranked."""
        return self.identity, self.seen_lines

    @property
    def seen_lines(self) -> tuple[int, ...]:
        """The lines that its scores leave out, because they were seen in training. They count from 1."""
        return tuple(self.scores["seen_lines"])

    def worst_first(self) -> list[Sentence]:
        texts = zip(self.sources, self.outputs, *self.references, strict=True)
        rows = [
            Sentence(line, source, output, references, chrf([output], [*zip(references)]))
            for line, (source, output, *references) in enumerate(texts, 1)
        ]
        return sorted(without_lines(rows, self.seen_lines), key=lambda row: row.chrf)


class Experiment:
    def __init__(self, folder: Path, name: str = "") -> None:
        """A draft folder does not have the experiment's `name` yet."""
        self.folder, self.name, self.metrics = folder, name or folder.name, METRICS.read(folder)
        self.scores = by_stem(self.metrics)
        self.baselines = {name: by_stem(scores) for name, scores in self.metrics["baselines"].items()}

    @property
    def task(self) -> Scoring:
        return task_of({name for scores in self.scores.values() for name in scores["signatures"]})

    @cached_property
    def settings(self) -> Record:
        """Its published config, by dotted key."""
        return dict(by_dotted_key(_read_config(self.folder / STORED_CONFIG)))

    @cached_property
    def derived(self) -> Record:
        """The settings that the user left to regraft, with the values that it took."""
        train = cast(Record, self.metrics).get("train_all", self.metrics["train"])  # a last tuning has its own rate
        used = {f"train.{name}": train[name] for name in ("lr", "precision") if name in train}
        found = {key: value for key, value in used.items() if self.settings.get(key, "") in (None, "auto")}
        return found | {key: choice["value"] for key, choice in self.metrics["choices"].items()}

    @cached_property
    def used(self) -> Record:
        return self.settings | self.derived

    @cached_property
    def sets(self) -> dict[str, ScoredSet]:
        return {stem: self._set(stem, scores) for stem, scores in self.scores.items()}

    @cached_property
    def sentences(self) -> dict[str, list[Sentence]]:
        """The scored sentences of each set, the worst first."""
        return {stem: scored.worst_first() for stem, scored in self.sets.items()}

    def curve(self, name: str) -> list[tuple[int, float]]:
        """Return one figure of the training log by update, from before the first where it was measured then."""
        log, start = self.folder / "log.jsonl", {"step": 0, **(self.metrics["train"]["start"] or {})}
        entries: list[Record] = [start, *map(json.loads, log.read_bytes().splitlines() if log.exists() else ())]
        return list({entry["step"]: entry[name] for entry in entries if name in entry}.items())

    def _set(self, stem: str, scores: SetScores) -> ScoredSet:
        sources, outputs, references = read_texts(self.folder, stem)
        line_counts = {len(texts) for texts in (sources, outputs, *references)}
        if not references or line_counts != {scores["sentences"] + scores["seen"]}:
            raise InputError(f"{self.folder}: the {stem} files have been edited. Delete them and run it again.")
        return ScoredSet(stem, scores, sources, outputs, references, self._tags())

    def _tags(self) -> tuple[str, ...]:
        if self.task is not TRANSLATION:
            return ()
        sets = [*self.metrics["corpus"]["corpora"].values(), *counts_by_stem(self.metrics["corpus"]).values()]
        return tuple(f"{counts['tag']} " for counts in sets if not counts["split_off"] and counts["tag"])


def titles_of(experiments: Iterable[Experiment], only_first: bool = False) -> dict[str, str]:
    """Return the title of each metric of the experiments' tasks, or only of those that rank, by its name."""
    tasks = [experiment.task for experiment in experiments] or [TRANSLATION]
    return {metric.name: metric.title for task in tasks for metric in task.metrics[: 1 if only_first else None]}


def finished_folders(results: Path) -> dict[str, Path]:
    """Return the folder of each finished experiment by its name. A folder with a dot in front is a draft."""
    return {path.parent.name: path.parent for path in sorted((results / "experiments").glob(f"[!.]*/{METRICS.name}"))}


def finished(results: Path) -> list[Experiment]:
    """Read all finished experiments. One that cannot be read is named and left out."""
    experiments = []
    for name, folder in finished_folders(results).items():
        try:
            if (experiment := Experiment(folder)).sets:
                experiments.append(experiment)
        except Exception as error:  # its files are the user's to edit
            log.info("%s is left out of the comparison, as it cannot be read: %s", name, error)
    return experiments


def is_published(folder: Path, results: Path) -> bool:
    """Tell whether the experiment's folder still holds all that the report step in `folder` put there."""
    if not (folder / STATS).exists():
        return False
    stats = read_stats(folder, ReportStats)
    experiment = results / "experiments" / stats["name"]
    files = [results / PAGE, *(experiment / name for name in stats["published"])]
    return made_by(experiment) == folder.name and all(map(Path.exists, files))


def added_by_user(experiment: Path) -> list[Path]:
    """List the files and folders directly in an experiment's folder that `report` did not write."""
    outputs = METRICS.read(experiment)["outputs"] if (experiment / METRICS).exists() else None

    def is_regrafts(name: str) -> bool:
        if outputs is not None and name.startswith(("dev.", "test.")):  # a user's test.other.hyp fits the pattern too
            return name in outputs
        return bool(re.fullmatch(f"{PUBLISHED_FILES}|{PUBLISHED_FOLDERS}", name))

    return sorted(path for path in experiment.iterdir() if not is_regrafts(path.name))


def made_by(experiment: Path) -> str | None:
    """Return the key of the report step that wrote an experiment's folder."""
    return METRICS.read(experiment)["steps"]["report"] if (experiment / METRICS).exists() else None


def _read_config(path: Path) -> Record:
    """Read a stored config with libyaml. OmegaConf takes 15 times as long, and only the escapes of `${` need it."""
    if b"${" in (text := path.read_bytes()) or not yaml.__with_libyaml__:
        return read_stored(path)
    return STORED_CONFIG.upgraded({"format": 1} | yaml.load(text, yaml.CSafeLoader), path)
