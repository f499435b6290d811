"""Keeps the result that a new run under the same name takes the place of, as the experiment `NAME-earlier-N`."""

import filecmp
import re
import shutil
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path

from regraft.base.storage import files_in, sync
from regraft.reports.experiments import METRICS, PAGE, added_by_user, finished_folders

SUFFIX = "-earlier-"
RUN_RECORDS = {METRICS.name, PAGE, "config.yaml", "provenance.json", "log.jsonl"}
"""These hold times and paths, so they differ between two runs with the same result."""


def take_place(draft: Path, experiment: Path) -> Path | None:
    """Rename `draft` to `experiment`, and return the folder that then holds what was there, if that differed.

    Whole folders are renamed, so a kill leaves each result whole. A needless copy ends up as `draft`, to be deleted.
    """
    sync(draft)
    if not experiment.exists():
        draft.rename(experiment)
        return None
    aside, others = _unused_folder(experiment), [experiment, *_earlier_folders(experiment)]
    experiment.rename(aside)
    draft.rename(experiment)
    for path in added_by_user(aside):
        if not (experiment / path.name).exists():
            shutil.move(path, experiment)
    if not (kept := next((other for other in others if _holds_all_of(other, aside)), None)):
        return aside
    aside.rename(draft)
    return None if kept == experiment else kept


def place_for_earlier(experiment: Path, step_keys: Mapping[str, str]) -> Path | None:
    """Tell where the present result will be once a run with these steps has finished. None if it will be the same."""
    if _step_keys(experiment) in ({}, _without_reports(step_keys)):
        return None
    staying = [path.name for path in added_by_user(experiment)]
    copies = (folder for folder in _earlier_folders(experiment) if _holds_all_of(folder, experiment, staying))
    return next(copies, None) or _unused_folder(experiment)


def _earlier_folders(experiment: Path) -> list[Path]:
    pattern = re.compile(rf"{re.escape(experiment.name + SUFFIX)}\d+")
    return [folder for name, folder in finished_folders(experiment.parent.parent).items() if pattern.fullmatch(name)]


def _unused_folder(experiment: Path) -> Path:
    folders = (experiment.with_name(f"{experiment.name}{SUFFIX}{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _holds_all_of(folder: Path, other: Path, ignored: Collection[str] = ()) -> bool:
    """Tell whether deleting `other` would lose nothing. An edit, or a forced step, changes files under equal keys."""
    if step_keys := _step_keys(other):
        if step_keys != _step_keys(folder):
            return False
        ignored = {*ignored, *RUN_RECORDS}
    names = [name for name in files_in(other) if name.partition("/")[0] not in ignored]
    return filecmp.cmpfiles(folder, other, names, shallow=False)[0] == names


def _step_keys(experiment: Path) -> dict[str, str]:
    return _without_reports(METRICS.read(experiment)["steps"]) if (experiment / METRICS).exists() else {}


def _without_reports(step_keys: Mapping[str, str]) -> dict[str, str]:
    """A report only gathers what the other steps have made."""
    return {role: key for role, key in step_keys.items() if not role.startswith("report")}
