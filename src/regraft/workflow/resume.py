"""Keeps a half-done run within reach when its command has come to mean other settings or another method."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.step_folder import CHECKPOINTS, STATS, is_finished, saved_updates
from regraft.config.saving import read_saved
from regraft.planning.graph import Step
from regraft.workflow import frozen
from regraft.workflow.launch import Launch
from regraft.workflow.plan import ALL_KINDS, plan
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
    """Plan the rest of a stopped run. Its training, and all the steps that lead to it, keep their stored keys."""
    report = frozen.report_folder(results, report_key)
    if not report_key.isalnum() or not (report / frozen.EXPERIMENT).exists():
        raise InputError(f"--resume {report_key}: {results} has no such run. Check the key and --results.")
    cfg = read_saved(report / frozen.EXPERIMENT, overrides)
    folders = {role: results / folder for role, folder in frozen.read_step(report)["inputs"].items()}
    training = folders.pop("train")
    upstream = list(frozen.folders_with_inputs(results, [training]))
    inputs = {results / folder for step in upstream for folder in frozen.read_step(step)["inputs"].values()}
    needed = {role: folder for role, folder in folders.items() if folder in inputs}
    broken = [folder for folder in needed.values() if not is_finished(folder)]
    if broken or not upstream:
        raise InputError(f"--resume {report_key}: {broken[0] if broken else training} is not whole. Start a new run.")

    stored = {role: Step(ALL_KINDS[folder.parent.name], stored_key=folder.name) for role, folder in needed.items()}
    stored["train"] = replace(plan(cfg, results, stored=stored)["train"], stored_key=training.name)
    return launch_for([plan(cfg, results, stored=stored)["report"]])
