"""The graph of an experiment: the kinds of step, the steps with their named inputs, and the key of each."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from regraft.base.digests import InputFile
from regraft.base.records import Record
from regraft.base.step_folder import STATS
from regraft.config.datasets import DataSet
from regraft.config.shared_schema import RunConfig

TaskConfig = TypeVar("TaskConfig", bound=RunConfig)


@dataclass(frozen=True)
class Setup(Generic[TaskConfig]):
    """What the settings of an experiment's steps are taken from."""

    cfg: TaskConfig
    files: Mapping[str, Mapping[str, InputFile]] = field(default_factory=dict)
    """The user's files, by the name of the step that reads them and then by their role."""
    baseline: str | None = None
    """The baseline that the steps belong to: `parent` or `remapped`."""


TaskSetup = TypeVar("TaskSetup", bound=Setup[Any])


@dataclass(frozen=True, kw_only=True)
class StepKind(Generic[TaskSetup]):
    """What the plan needs to lay out a step and to make its key."""

    name: str
    summary: str
    """For its script's `--help`."""
    own_script: str | None = None
    """For a step that shares its rule, and so its name, with a step of another task."""
    version: int
    """Raise it when the same inputs come to give another output."""
    settings: Callable[[TaskSetup], Record] = lambda setup: {}
    files: Callable[[TaskSetup], Mapping[str, Path]] = lambda setup: {}
    """Finds the user's files that it reads, by role, where the config alone names them."""
    inputs: Sequence[str] = ()
    """The roles of the inputs that it always needs. Unless the plan says otherwise, the step of that name fills one."""
    optional_inputs: Mapping[str, Callable[[TaskSetup], object]] = field(default_factory=dict)
    """Further roles, each with the condition under which it is needed."""
    inputs_if_present: Sequence[str] = ()
    """Further roles that it can do without. It gets those that the experiment has."""
    takes_more_inputs: bool = False
    """Whether it accepts inputs under any other roles too."""
    main_output: str = STATS.name
    """The file by which a script that is run by hand knows that an input folder is of this step."""
    is_wanted: Callable[[TaskSetup], object] = lambda setup: True
    uses_ranks: bool = False
    """Such a step runs on `train.devices` GPUs, where the machine has any."""
    uses_one_gpu: bool = False
    trains: bool = False
    """The jobs of such a step decide how many points of a sweep run at once."""

    @property
    def script(self) -> str:
        return self.own_script or f"run_{self.name}.py"

    @property
    def uses_gpus(self) -> bool:
        return self.uses_ranks or self.uses_one_gpu

    def roles(self, setup: TaskSetup) -> list[str]:
        """Return the roles of the inputs that it needs in this setup."""
        return [*self.inputs, *(role for role, is_needed in self.optional_inputs.items() if is_needed(setup))]

    def inputs_among(self, steps: Mapping[str, "Step"], setup: TaskSetup) -> dict[str, "Step"]:
        """Fill its roles with the steps that have the same roles in the experiment."""
        roles = [*self.roles(setup), *(role for role in self.inputs_if_present if role in steps)]
        return {role: steps[role] for role in roles}

    def step(self, setup: TaskSetup, inputs: Mapping[str, "Step"]) -> "Step":
        return Step(self, self.settings(setup), inputs, setup.files.get(self.name, {}), setup.cfg, setup.baseline)


@dataclass(frozen=True, eq=False)
class Step:
    kind: StepKind[Any]
    settings: Record = field(default_factory=dict)
    inputs: Mapping[str, "Step"] = field(default_factory=dict)
    """By role."""
    files: Mapping[str, InputFile] = field(default_factory=dict)
    """The user's files, by role."""
    cfg: RunConfig | None = None
    """The experiment's config. It says where the step runs, and is not part of the key."""
    baseline: str | None = None
    parameter_count: int = 0
    """Of the model that the step trains: estimated, for planning memory."""
    stored_key: str | None = None
    """The key under which an earlier launch stored the step, which holds whatever the settings are now."""

    @property
    def name(self) -> str:
        return self.kind.name

    @cached_property
    def hashed_settings(self) -> Record:
        return {name: _counted(value) for name, value in self.settings.items()}

    @cached_property
    def key(self) -> str:
        identity = {
            "step": [self.name, self.kind.version],
            "settings": self.hashed_settings,
            "inputs": {role: step.key for role, step in self.inputs.items()},
            "files": {role: file["sha256"] for role, file in self.files.items()},
        }
        return self.stored_key or hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def folder(self) -> Path:
        """Relative to the results folder."""
        return Path("steps", self.name, self.key)


Steps = dict[str, Step]
"""The steps of one experiment, by role. Those of a parent experiment are among their inputs."""


def with_inputs(*targets: Step) -> list[Step]:
    """Return these steps and all that they need, each once and after its inputs."""
    ordered: dict[str, Step] = {}

    def visit(step: Step) -> None:
        if step.key not in ordered:
            for upstream in step.inputs.values():
                visit(upstream)
            ordered[step.key] = step

    for target in targets:
        visit(target)
    return list(ordered.values())


def _counted(value: Any) -> Any:
    """Return a setting as plain values, without the fields that are marked `counts=False`."""
    if isinstance(value, list):
        return [_counted(item) for item in value]
    if not is_dataclass(value):
        return value
    counted = {entry.name: getattr(value, entry.name) for entry in fields(value) if entry.metadata["counts"]}
    return counted | ({"path": value.path} if isinstance(value, DataSet) and value.on_hub else {})
