"""A step's key, its folder, and the frozen config that its job reads."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import FAILED, STATS, is_finished
from regraft.base.storage import write_text
from regraft.config.compose import as_text
from regraft.config.data_schema import SetConfig
from regraft.config.datasets import DataSet
from regraft.config.schema import Config, SlurmConfig
from regraft.reports.experiments import is_published

VERSIONS = {
    "fetch": 1,
    "corpus": 2,
    "parent": 1,
    "vocab": 1,
    "remap": 2,
    "tokenize": 2,
    "train": 1,
    "evaluate": 2,
    "export": 1,
    "report": 2,
}
"""Raise a step's number when the same inputs come to give another output."""

LAUNCHED = ".launched"
"""The folder that has, for each name, the key of the report that was last asked for."""

QUIET_HYDRA = {
    "defaults": ["_self_", {"override hydra/job_logging": "none"}, {"override hydra/hydra_logging": "none"}],
    "hydra": {"run": {"dir": "."}, "output_subdir": None},
}
"""Without this, each job would make a timestamped folder and a log of Hydra's own."""


@dataclass(frozen=True, eq=False)
class Step:
    """The settings and the inputs reach the step's function as arguments of the same names."""

    name: str
    settings: dict[str, Any]
    inputs: tuple["Step", ...] = ()
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    """The path and the digest of each of the user's files, by its role."""
    experiment: Config | None = None
    """The whole config, for the report to publish."""
    ranks: dict[str, int] | None = None
    """The `devices` and `nodes` of a step that runs on several."""
    weights: int = 0
    """About how many the model of a training has."""
    baseline: str | None = None
    """The one that it serves."""

    @property
    def role(self) -> str:
        """Its name as an input. A report has several evaluations."""
        return f"{self.name}_{self.baseline}" if self.baseline and self.name == "evaluate" else self.name

    @cached_property
    def key(self) -> str:
        identity = {
            "step": [self.name, VERSIONS[self.name]],
            "settings": {name: _counted(value) for name, value in self.settings.items() if value not in (None, "")},
            "inputs": {step.role: step.key for step in self.inputs},
            "files": {role: file["sha256"] for role, file in self.files.items()},
        }
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def folder(self) -> Path:
        """Relative to the results folder."""
        return Path("steps", self.name, self.key)


def pending(last: Step, results: Path) -> list[Step]:
    """The steps that have to run for `last`, in order."""
    seen = set()

    def missing(step: Step) -> Iterator[Step]:
        if step.key not in seen:
            seen.add(step.key)
            if not _is_done(step, results):
                for upstream in step.inputs:
                    yield from missing(upstream)
                yield step

    return list(missing(last))


def with_inputs(*lasts: Step) -> list[Step]:
    """These steps and all that they need, each once."""
    found, steps = dict[str, Step](), list(lasts)
    for step in steps:
        if found.setdefault(step.key, step) is step:
            steps += [upstream for upstream in step.inputs if upstream.key not in found]
    return list(found.values())


def prepare(
    last: Step, results: Path, labels: Mapping[str, str] | None = None, at_once: Mapping[str, int] | None = None
) -> Path:
    """Write each step's frozen config, and return the file that Snakemake must make, relative to `results`.

    `labels` stand before what the steps say, by key. `at_once` is how many steps of a name share the cores.
    """
    slurm = _plain(last.experiment.slurm if last.experiment else SlurmConfig())
    for step in with_inputs(last):
        label = [(labels or {}).get(step.key), step.baseline and f"{step.baseline} baseline"]
        running = {"label": ", ".join(filter(None, label)), "at_once": (at_once or {}).get(step.name, 1)}
        _freeze(step, running | {"slurm": slurm}, results / step.folder)
        if step.experiment:
            path = results / LAUNCHED / f"{step.experiment.name}.json"
            if not path.exists() or RecordFile[Record](path.name).read(path.parent)["report"] != step.key:
                RecordFile[Record](path.name).write(path.parent, {"report": step.key})
    # Snakemake knows only a step's main outputs. This is how it learns that another one has been deleted.
    for step in pending(last, results):
        (results / step.folder / FAILED).unlink(missing_ok=True)
        # Asked again, because another launch may have finished it since.
        if (results / step.folder / STATS).exists() and not _is_done(step, results):
            (results / step.folder / STATS).unlink(missing_ok=True)
    return last.folder / STATS


def read_frozen(folder: Path) -> Record:
    return _parsed((folder / "config.yaml").read_text(encoding="utf-8"))


@cache
def _parsed(text: str) -> Record:
    frozen: Any = OmegaConf.to_container(OmegaConf.create(text), resolve=True)
    return dict(frozen)


def _is_done(step: Step, results: Path) -> bool:
    return (is_published if step.experiment else is_finished)(results / step.folder)


def _counted(value: Any) -> Any:
    if isinstance(value, list):
        return [_counted(inner) for inner in value]
    if not is_dataclass(value):
        return value
    return {
        entry.name: getattr(value, entry.name)
        for entry in fields(value)
        if entry.metadata["counts"] and getattr(value, entry.name) != entry.default
    } | ({"path": value.path} if isinstance(value, DataSet) and value.on_hub else {})


def _plain(value: Any) -> Any:
    """As YAML holds it. A data set shows only the keys that are set, and is its path where that is all."""
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    if isinstance(value, SetConfig):
        keys = {entry.name: own for entry in fields(value) if (own := getattr(value, entry.name)) != entry.default}
        return value.path if keys.keys() == {"path"} else keys
    value = vars(value) if is_dataclass(value) else value
    return {name: _plain(inner) for name, inner in value.items()} if isinstance(value, dict) else value


def _freeze(step: Step, running: Record, folder: Path) -> None:
    frozen = {
        "format": 1,
        "step": step.name,
        "key": step.key,
        "settings": _plain(step.settings),
        "inputs": {upstream.role: upstream.key for upstream in step.inputs},
        "files": step.files,
        "ranks": step.ranks,
    } | running
    files = {"config.yaml": as_text(frozen) | QUIET_HYDRA}
    if step.experiment:
        files["experiment.yaml"] = as_text(_plain(step.experiment))
    for name, values in files.items():
        text = OmegaConf.to_yaml(values)
        if not (folder / name).exists() or (folder / name).read_bytes() != text.encode():
            write_text(folder / name, text)
