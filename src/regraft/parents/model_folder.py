"""Finds the model that a name stands for, and reads what its folder says about it. It needs no torch."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from regraft.base.errors import InputError, suggest
from regraft.parents.direction import Direction, choose_direction
from regraft.parents.files import NON_WEIGHT_FILES, USAGE_FILES, WEIGHT_PATTERNS, hub_snapshot, model_files
from regraft.realtext.about import ABOUT, About, TrainedDirection

if TYPE_CHECKING:
    from regraft.realtext.memory import Memory

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class ModelFolder:
    """A stock transformers folder. A child's also has `regraft.json`, which travels with any copy of the folder."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def experiment(self) -> Path:
        """The folder around the model. It keeps what is not shared with one: its export, and hashes of its text."""
        return self.path.parent

    @property
    def export(self) -> Path:
        return self.experiment / "ctranslate2"

    def memory(self) -> dict[Direction, "Memory"]:
        """Open the child's training pairs. A model that was copied away from its experiment has none."""
        from regraft.realtext.memory import stored_memories  # numpy is slow to load

        stored = stored_memories(self.experiment) if self.path.name == "model" else []
        return {Direction(**direction): memory for direction, memory in stored}

    @cached_property
    def about(self) -> About:
        """What the model was trained on. A model that regraft did not train has no directions."""
        if (self.path / ABOUT).exists():
            return ABOUT.read(self.path)
        return {"directions": _directions_of_first_release(self), "taught": []}

    @property
    def directions(self) -> list[Direction]:
        return [Direction(**direction) for direction in self.about["directions"]]

    def languages(self, source: str | None, target: str | None, tag: str | None) -> tuple[str | None, str | None]:
        """Fill in the languages that the user left open, without loading the model."""
        return choose_direction(self.directions, Direction(source, target, tag))[:2]

    def files(self) -> list[Path]:
        """List all files that translating may read."""
        own = (sorted(self.path.glob(pattern)) for pattern in (*WEIGHT_PATTERNS, *NON_WEIGHT_FILES, *USAGE_FILES))
        groups = *own, sorted(self.export.glob("*")), [self.experiment / "metrics.json"]
        groups += (sorted(self.experiment.glob("memory/**/*.npy")),)
        return [path for group in groups for path in group if path.is_file()]


def local_model(name: StrPath, results: StrPath) -> Path | None:
    """Return the model's folder for the path of a model or of an experiment, or else for an experiment's name.

    None means that there is no such folder, so the name can only be one on the hub. The folder's files are not checked.
    """
    for path in Path(name).expanduser(), Path(results).expanduser() / "experiments" / name:
        if name and path.is_dir():
            is_experiment = (path / "model").is_dir() and not (path / "config.json").exists()
            return (path / "model" if is_experiment else path).absolute()
    return None


def open_model(name: StrPath, results: StrPath = "results") -> ModelFolder:
    """Return the model that a user names, after downloading one on the hub. Refuse a folder that lacks a part."""
    path = local_model(name, results) or (None if isinstance(name, str) else Path(name).absolute())
    if path and not (path / "config.json").exists():  # a project's folder often has its experiment's name
        path = local_model(Path(results).expanduser() / "experiments" / name, results) or path
    if not model_files(str(path or name), key="MODEL"):
        try:
            path = hub_snapshot(str(name), None, key="MODEL")
        except InputError as error:
            names = [model.parent.name for model in Path(results).expanduser().glob("experiments/[!.]*/model")]
            hint = suggest(str(name), names, "Check --results.")
            raise InputError(f"{error} Nor is it an experiment in {results}. {hint}") from None
        model_files(str(path), key="MODEL")
    return ModelFolder(Path(path or name))


def _directions_of_first_release(model: ModelFolder) -> list[TrainedDirection]:
    """Migrate a child from before `regraft.json`. Its experiment has its directions, and its card the main one."""
    unreadable = OSError, ValueError, LookupError, TypeError, yaml.YAMLError
    with suppress(*unreadable):
        if model.path.name == "model":
            corpora = json.loads((model.experiment / "metrics.json").read_bytes())["corpus"]["corpora"].values()
            directions = dict.fromkeys((*corpus["languages"], corpus["tag"]) for corpus in corpora)
            return [{"source": source, "target": target, "tag": tag} for source, target, tag in directions]
    with suppress(*unreadable):
        card = (model.path / "README.md").read_text(encoding="utf-8")
        if "Trained with regraft" in card:  # other cards list their languages in any order
            source, target = yaml.safe_load(card.split("---\n")[1])["language"]
            return [{"source": source, "target": target, "tag": None}]
    return []
