"""What a results folder holds: each experiment's state, and what none of them needs. Only `free` writes."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.step_folder import CHECKPOINTS, FAILED, LOCK, LOG, POSITION, STATS, is_finished, saved_updates
from regraft.base.storage import is_locked, remove
from regraft.reports.experiments import finished_folders, made_by
from regraft.workflow.catalog import KINDS
from regraft.workflow.frozen import folders_with_inputs, last_launches, report_folder, stopped_training
from regraft.workflow.launch import forget_dead_launches, live_launches, no_new_launches


def states(results: Path) -> dict[str, str]:
    """Return each experiment's state by its name. One that was launched again has the state of that launch."""
    if not any((results / name).is_dir() for name in ("steps", "experiments")):
        raise InputError(f"{results} holds no results. Name the folder with --results.")
    by_name = dict.fromkeys(finished_folders(results), "finished")
    for name, report in _unfinished(results).items():
        by_name[name] = _state([folder for folder in folders_with_inputs(results, [report]) if not is_finished(folder)])
    return dict(sorted(by_name.items()))


def unneeded(results: Path, unfinished: bool) -> list[Path]:
    """Return the step folders that no experiment needs, and the checkpoints of the finished trainings that remain.

    With `unfinished`, an experiment that is neither finished nor part of a live launch needs nothing.
    """
    by_name = states(results)
    reports = [report_folder(results, str(made_by(folder))) for folder in finished_folders(results).values()]
    for name, report in _unfinished(results).items():
        if not unfinished or by_name[name].startswith("running"):
            reports.append(report)
    if not unfinished:
        set_aside = [key for launch in last_launches(results).values() for key in launch.get("stopped", ())]
        reports += [report_folder(results, key) for key in set_aside if stopped_training(results, key)]
    needed = set(folders_with_inputs(results, reports))
    live = {results / folder for launch in live_launches(results) for folder in launch.jobs}

    folders = [folder for name in KINDS for folder in sorted((results / "steps" / name).glob("[0-9a-f]" * 16))]
    idle = [folder for folder in folders if folder not in live and not _is_running(folder)]
    spent = [folder / CHECKPOINTS for folder in idle if folder in needed and is_finished(folder)]
    return [folder for folder in idle if folder not in needed] + list(filter(Path.exists, spent))


def free(results: Path, shown: Iterable[Path], unfinished: bool) -> list[Path]:
    """Delete those of `shown` that are still unneeded, and return them."""
    with no_new_launches(results):
        folders = sorted(set(shown) & set(unneeded(results, unfinished)))
        for folder in folders:
            remove(folder / STATS)  # first, so that what a kill leaves does not count as finished
            remove(folder)
        if unfinished:  # otherwise jobs that a killed launch left in a cluster's queue may still read them
            forget_dead_launches(results)
    return folders


def sizes(folders: Iterable[Path]) -> dict[Path, int]:
    """Return the bytes that deleting these folders frees in each. A file frees its space with its last name."""
    names_seen: Counter[int] = Counter()
    freed = dict.fromkeys(folders, 0)
    for folder in freed:
        for stat in (path.lstat() for path in folder.rglob("*") if not path.is_dir()):
            names_seen[stat.st_ino] += 1
            if names_seen[stat.st_ino] == stat.st_nlink:
                freed[folder] += stat.st_size
    return freed


def _unfinished(results: Path) -> dict[str, Path]:
    """Return the report step of each experiment whose last launch has not reached it."""
    reports = {name: report_folder(results, launch["report"]) for name, launch in last_launches(results).items()}
    return {name: folder for name, folder in reports.items() if folder.exists() and not (folder / STATS).exists()}


def _state(missing: list[Path]) -> str:
    for folder in filter(_is_running, missing):
        return f"running {_place(folder)}"
    for folder in (folder for folder in missing if (folder / FAILED).exists()):
        return f"failed in {_place(folder)}"
    started = [folder for folder in missing if (folder / LOG).exists()]
    return f"stopped in {_place(started[0])}" if started else "waiting"


def _place(folder: Path) -> str:
    step = folder.parent.name
    if (folder / POSITION).exists():
        return "{} ({done}/{total})".format(step, **POSITION.read(folder))
    saved = saved_updates(folder / CHECKPOINTS)
    return f"{step} (update {saved[-1]})" if saved else step


def _is_running(folder: Path) -> bool:
    return is_locked(folder / LOCK)
