"""Runs regraft's plain command, and keeps some of its checkpoints as snapshots."""

import shutil
from collections.abc import Callable
from pathlib import Path

from heat import SNAPSHOTS
from stopwatch import run_timed
from tasks import NAME, Task

from regraft.base.step_folder import CHECKPOINTS, checkpoint_folder, saved_updates
from regraft.base.storage import remove
from regraft.models.io import WEIGHTS_FILE
from regraft.training.checkpoints import Checkpoints

RESULTS = "results"


def run(task: Task, folder: Path, *overrides: str, goes_on: Callable[[float], bool] = lambda _: True) -> None:
    """Run from nothing, and keep the result as a snapshot of the time at which the whole command ends."""
    remove(folder)
    (folder / SNAPSHOTS).mkdir(parents=True)
    if seconds := run_timed([*task.command(folder / RESULTS), *overrides], folder, goes_on):
        (folder / SNAPSHOTS / f"{seconds:.1f}").symlink_to(folder / RESULTS / "experiments" / NAME / "model")


def run_with_snapshots(task: Task, folder: Path, marks: list[float]) -> None:
    """Also keep the last checkpoint before each mark, and stop the command at the last mark."""
    results, seen = folder / RESULTS, set[int]()
    step = task.train_step(results)
    checkpoints, graft = results / step.folder / CHECKPOINTS, results / step.inputs["remap"].folder / "model"
    by_mark: dict[float, Path] = {}

    def keep_new_checkpoint(seconds: float) -> bool:
        if seconds > marks[-1]:
            return False
        if updates := set(saved_updates(checkpoints)) - seen:
            seen.update(updates)
            mark, snapshot = min(mark for mark in marks if mark >= seconds), folder / SNAPSHOTS / f"{seconds:.1f}"
            if mark in by_mark:
                remove(by_mark[mark])
            by_mark[mark] = shutil.copytree(graft, snapshot, ignore=shutil.ignore_patterns(WEIGHTS_FILE))
            (snapshot / WEIGHTS_FILE).hardlink_to(checkpoint_folder(checkpoints, max(updates)) / Checkpoints.PARAMETERS)
        return True

    run(task, folder, goes_on=keep_new_checkpoint)


def make_graft(task: Task, folder: Path) -> Path:
    """Return the folder of the untrained child. No contender is charged for this time."""
    results = folder / RESULTS
    folder.mkdir(parents=True, exist_ok=True)
    run_timed([*task.command(results), "--", "--until", "remap"], folder)
    return results / task.train_step(results).inputs["remap"].folder / "model"
