"""Keeps a half-done run within reach when its command has come to mean other settings or another method."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.step_folder import CHECKPOINTS, STATS, is_finished, saved_updates
from regraft.config.datasets import sets_of
from regraft.config.saving import read_saved
from regraft.workflow import frozen
from regraft.workflow.catalog import BEFORE_TRAINING, GENERATE, KINDS, TRAIN, TRIALS
from regraft.workflow.catalog_frames import FRAMES_DATA, FRAMES_REMAP
from regraft.workflow.graph import Setup, Step
from regraft.workflow.launch import Launch
from regraft.workflow.plan import Planner, experiment_steps
from regraft.workflow.plan_frames import from_training_on
from regraft.workflow.plan_model import stored_model, without_unused
from regraft.workflow.plan_training import with_trainings
from regraft.workflow.sweep_plan import launch_for


def fresh_start_warnings(launch: Launch, results: Path) -> Iterator[str]:
    """Yield a message for each experiment whose last launch left a training that this one would not go on with."""
    for name, report in launch.reports.items():
        last = frozen.last_launch(results, name)
        training = last and frozen.stopped_training(results, last["report"])
        if last and training and training != results / report.inputs["train"]:
            command = ["regraft", "run", "--resume", last["report"], "--results", str(results.absolute())]
            saved = saved_updates(training / CHECKPOINTS)
            place = "its training" if (training / STATS).exists() else f"update {saved[-1]}"
            yield (
                f"regraft: warning: {name} has a run that stopped after {place}. Its settings, data or method differ "
                f"from this command's, which starts afresh. To finish the stopped run:\n  {shlex.join(command)}"
            )


def resumed(report_key: str, overrides: Sequence[str], results: Path) -> Launch:
    """Plan the rest of a stopped run. Its training keeps its key, and reads the steps that it was started on."""
    report = frozen.report_folder(results, report_key)
    if not report_key.isalnum() or not (report / frozen.EXPERIMENT).exists():
        raise InputError(f"--resume {report_key}: {results} has no such run. Check the key and --results.")
    cfg = read_saved(report / frozen.EXPERIMENT, overrides)
    folders = {role: Path(folder) for role, folder in frozen.read_step(report)["inputs"].items()}

    stored = {}
    for role, folder in folders.items():
        kind = KINDS[folder.parent.name]
        if role != TRAIN.name and kind in (*BEFORE_TRAINING, GENERATE, TRIALS, TRAIN, FRAMES_DATA, FRAMES_REMAP):
            if not is_finished(results / folder):
                raise InputError(f"--resume {report_key}: {results / folder} is not whole. Start a new run.")
            stored[role] = Step(kind, stored_key=folder.name)
    if cfg.frames.is_used:
        return launch_for([from_training_on(cfg, stored["corpus"], stored["remap"], folders["train"].name)["report"]])
    parent = stored_model(stored["parent"], results / folders["parent"])
    setup = Setup(cfg, sets_of(cfg.data, bool(cfg.fetch.package)), {"evaluate": Planner(results).glossary(cfg)})
    training = with_trainings(replace(setup, cfg=without_unused(cfg, parent, setup.sets)), stored)[TRAIN.name]
    stored[TRAIN.name] = replace(training, stored_key=folders[TRAIN.name].name)
    return launch_for([experiment_steps(setup, parent, stored)["report"]])
