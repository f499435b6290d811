"""One step on any folders, without Snakemake. Its settings come from the config as they do in the workflow."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

from regraft.base.errors import InputError, suggest
from regraft.base.paths import nearest
from regraft.base.step_folder import CHECKPOINTS, LOG, STATS, saved_updates
from regraft.base.storage import remove
from regraft.config.compose import compose
from regraft.config.overrides import check_repeats
from regraft.config.schema import Config
from regraft.config.shared_schema import RunConfig
from regraft.planning.graph import Step, StepKind
from regraft.planning.planner import Planner
from regraft.workflow import frozen, job
from regraft.workflow.call import Run
from regraft.workflow.catalog import CORPUS, FETCH, PARENT, REPORT, VOCAB
from regraft.workflow.launch import Job, Launch
from regraft.workflow.plan import ALL_KINDS, TASKS
from regraft.workflow.plan_translation import planned_parent

INPUTS, OUT = "inputs.", "out"


@dataclass(frozen=True)
class HandRun:
    kind: StepKind[Any]
    cfg: RunConfig
    inputs: dict[str, Path]
    out: Path | None
    planner: Planner

    @classmethod
    def parse(cls, kind: StepKind[Any], arguments: Sequence[str], config_dir: Path | None) -> Self:
        folders, overrides = dict[str, Path](), []
        for argument in arguments:
            key, _, value = argument.lstrip("+").partition("=")
            if key == OUT or key.startswith(INPUTS):
                if not value:
                    raise InputError(f"{argument}: give a folder, as in {key}=FOLDER.")
                folder = Path(value).expanduser().absolute()
                if folders.setdefault(key, folder) != folder:
                    raise InputError(f"{key} is given twice, and takes one folder. Leave one out.")
            else:
                overrides.append(argument)
        out = folders.pop(OUT, None)
        inputs = {key.removeprefix(INPUTS): folder for key, folder in folders.items()}
        check_repeats(overrides)
        schema = next(schema for schema, task in TASKS.items() if kind in task.kinds)
        cfg = compose(overrides, config_dir=config_dir, needs_data=kind in (FETCH, CORPUS), schema=schema)
        return cls(kind, cfg, inputs, out, Planner(Path("results"), config_dir))

    def run(self, run_step: Run) -> None:
        _check_inputs(self.kind, self.inputs)
        if self.kind not in (PARENT, REPORT):
            _check_one_vocabulary(self.inputs)
        if not self.out:
            raise InputError("Name the folder to write, as in out=FOLDER.")
        hand_job = replace(
            Job.of(self._step()), folder=".", inputs={role: str(path) for role, path in self.inputs.items()}
        )
        _claim(self.out, hand_job)
        if hand_job.is_done(self.out):
            print(f"{self.out} is finished already.", file=sys.stderr)
            return
        hand_job.freeze(self.out)
        job.run(hand_job, Launch({hand_job.folder: hand_job}, []), self.out, run_step)

    def _step(self) -> Step:
        # Only an input's key is used, so any kind of step can stand for it.
        inputs = {role: Step(CORPUS, stored_key=_identity(folder)) for role, folder in self.inputs.items()}
        if self.kind is PARENT:
            return Step(PARENT, inputs=inputs, cfg=self.cfg) if inputs else self._named_parent()
        setup = TASKS[type(self.cfg)].setup_by_hand(self.planner, self.cfg, self.kind, self.inputs)
        for role in (role for role in self.kind.roles(setup) if role not in inputs):
            raise InputError(f"inputs.{role}=FOLDER is missing. It is the out folder of run_{role}.py.")
        return self.kind.step(setup, inputs)

    def _named_parent(self) -> Step:
        if (step := planned_parent(self.planner, cast(Config, self.cfg)).step).inputs:
            raise InputError(
                f"The parent {self.cfg.parent.experiment or self.cfg.parent.model} is an experiment file. "
                "Give the folders of its steps as inputs.corpus, inputs.parent and inputs.train."
            )
        return step


def _check_inputs(kind: StepKind[Any], inputs: dict[str, Path]) -> None:
    declared = [*kind.inputs, *kind.optional_inputs, *kind.inputs_if_present]
    roles = ["corpus", "parent", "train"] if kind is PARENT else declared
    for role, folder in inputs.items():
        if role not in roles and not kind.takes_more_inputs:
            hint = suggest(role, roles, f"It takes {', '.join(roles) or 'none'}.")
            raise InputError(f"inputs.{role} is not an input of {kind.name}. {hint}")
        if not folder.is_dir():
            raise InputError(f"inputs.{role}: {folder} is not a folder. {nearest(folder, 'Check the path.')}")
        maker = ALL_KINDS.get(role)
        mark = maker.main_output if maker else STATS.name
        if not (folder / mark).exists():
            script = f"run_{role}.py" if maker else "a script that has finished"
            raise InputError(f"inputs.{role}: {folder} has no {mark}. Give the out folder of {script}.")
    if kind is PARENT and 0 < len(inputs) < len(roles):
        raise InputError("A trained child as the parent needs inputs.corpus, inputs.parent and inputs.train.")


def _check_one_vocabulary(inputs: dict[str, Path]) -> None:
    """Token ids of one vocabulary mean nothing to a model of another, and no later check could tell."""
    roles = {key: role for role, folder in inputs.items() if (key := _vocabulary_of(folder))}
    if len(roles) > 1:
        names = " and ".join(f"inputs.{role}" for role in roles.values())
        raise InputError(f"{names} were made with different vocabularies. Give folders that share one inputs.vocab.")


def _vocabulary_of(folder: Path) -> str | None:
    """Return the key of the vocab step that a folder goes back to, as far as the folders in between still exist."""
    if not _is_step(folder):
        return None
    config = frozen.read_step(folder)
    if config["step"] == VOCAB.name:
        return config["key"]
    upstream = config["inputs"].get("vocab") or config["inputs"].get("remap")
    # The workflow stores a path from the results folder, and a script an absolute one.
    return _vocabulary_of(folder.parent.parent.parent / upstream) if upstream else None


def _is_step(folder: Path) -> bool:
    return (folder / frozen.STEP_CONFIG).exists() and (folder / STATS).exists()


def _identity(folder: Path) -> str:
    """Return the key of the step that made a folder, or its path where no step did."""
    return frozen.read_step(folder)["key"] if _is_step(folder) else os.fspath(folder.resolve())


def _claim(out: Path, hand_job: Job) -> None:
    """Refuse a folder in which this run would overwrite other work, or resume from it."""
    out.mkdir(parents=True, exist_ok=True)
    if not any(out.iterdir()):
        return
    if not ((out / frozen.STEP_CONFIG).exists() and (out / LOG).exists()):
        raise InputError(f"out: {out} holds other files. Give a new or empty folder.")
    if frozen.read_step(out)["key"] != hand_job.key:
        if (out / STATS).exists() or saved_updates(out / CHECKPOINTS):
            raise InputError(f"out: {out} holds a run with other settings or inputs. Give a new folder, or delete it.")
        remove(out / CHECKPOINTS)  # it may have the length that was timed for other settings
        (out / frozen.STEP_CONFIG).unlink()
