"""What a results folder holds: each experiment's state, and what none of them needs. Only `free` writes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from regraft.base.errors import InputError, suggest
from regraft.base.migrations import OVERWRITTEN
from regraft.base.step_folder import CHECKPOINTS, FAILED, LOCK, LOG, POSITION, STATS, is_finished, saved_updates
from regraft.base.storage import is_locked, remove
from regraft.reports.experiments import METRICS, added_by_user, finished_folders, made_by
from regraft.workflow.frozen import (
    STEP_CONFIG,
    folders_with_inputs,
    forget_name,
    last_launches,
    read_step,
    report_folder,
    stopped_training,
)
from regraft.workflow.launch import forget_dead_launches, live_launches, no_new_launches
from regraft.workflow.plan import ALL_KINDS


def states(results: Path) -> dict[str, str]:
    """Return each experiment's state by its name. One that was launched again has the state of that launch."""
    if not any((results / name).is_dir() for name in ("steps", "experiments")):
        raise InputError(f"{results} holds no results. Name the folder with --results.")
    by_name = dict.fromkeys(finished_folders(results), "finished")
    for name, report in _unfinished(results).items():
        by_name[name] = _state([folder for folder in folders_with_inputs(results, [report]) if not is_finished(folder)])
    return dict(sorted(by_name.items()))


def unneeded(results: Path, unfinished: bool, names: Collection[str] = ()) -> list[Path]:
    """Return the step folders that no experiment needs, and the checkpoints of the finished trainings that remain.

    With `unfinished`, an experiment that is neither finished nor part of a live launch needs nothing.
    With `names`, return those experiments' folders instead, and the steps that only they need.
    """
    needed = _needed(results, unfinished)
    live = {results / folder for launch in live_launches(results) for folder in launch.jobs}
    folders = [folder for name in ALL_KINDS for folder in sorted((results / "steps" / name).glob("[0-9a-f]" * 16))]
    idle = [folder for folder in folders if folder not in live and not _is_running(folder)]
    if names:
        _check_can_be_freed(results, names)
        only_theirs = _needed(results, unfinished=False) - _needed(results, unfinished=False, without=names)
        published = [folder for name, folder in finished_folders(results).items() if name in names]
        return published + [folder for folder in idle if folder in only_theirs]
    spent = [folder / CHECKPOINTS for folder in idle if folder in needed and is_finished(folder)]
    return [folder for folder in idle if folder not in needed] + list(filter(Path.exists, spent))


def free(results: Path, shown: Iterable[Path], unfinished: bool, names: Collection[str] = ()) -> list[Path]:
    """Delete those of `shown` that are still unneeded, and return them. A user's files in an experiment stay."""
    with no_new_launches(results):
        folders = sorted(set(shown) & set(unneeded(results, unfinished, names)))
        for folder in folders:
            if folder.parent == results / "experiments":
                _remove_experiment(folder)
            else:
                remove(folder / STATS)  # first, so that what a kill leaves does not count as finished
                remove(folder)
        for name in names:
            forget_name(results, name)
        if unfinished:  # otherwise jobs that a killed launch left in a cluster's queue may still read them
            forget_dead_launches(results)
    return folders


def unnamed_models(results: Path) -> dict[Path, str]:
    """Find the runs whose folder an older regraft gave to a later run, so that only their steps hold their model.

    Return the name that each had, by its report step.
    """
    finished = finished_folders(results)
    published = {METRICS.read(folder)["steps"]["train"] for folder in finished.values()}
    unnamed = {}
    for report in (path.parent for path in sorted(results.glob(f"steps/report/*/{STATS.name}"))):
        stats, training = STATS.read(report), results / read_step(report)["inputs"]["train"]
        was_replaced = stats["earlier"] == OVERWRITTEN and stats["name"] in finished
        if was_replaced and training.name not in published and is_finished(training):
            unnamed[report] = stats["name"]
    return unnamed


def descriptions(results: Path, folders: Iterable[Path]) -> dict[Path, str]:
    """Say what each of the folders that `unneeded` returns is, and which runs it belongs to."""
    published = {made_by(folder): name for name, folder in finished_folders(results).items()}
    runs: dict[Path, list[str]] = defaultdict(list)
    for report in (path.parent for path in sorted(results.glob(f"steps/report/*/{STEP_CONFIG.name}"))):
        kind = "a deleted" if (report / STATS).exists() else "an unfinished"
        run = published.get(report.name) or f"{kind} run of {read_step(report)['settings']['name']}"
        for folder in folders_with_inputs(results, [report]):
            runs[folder].append(run)

    def describe(folder: Path) -> str:
        if folder.parent == results / "experiments":
            return f"the model and the scores of {folder.name}"
        step = folder.parent if folder.name == CHECKPOINTS else folder
        first, *others = dict.fromkeys(runs[step] or ["a deleted run"])
        part = "the" if step == folder else "the checkpoints of the finished"
        return f"{part} {step.parent.name} step of {first}" + (f", and of {len(others)} more" if others else "")

    return {folder: describe(folder) for folder in folders}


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


def _needed(results: Path, unfinished: bool, without: Collection[str] = ()) -> set[Path]:
    """Return the step folders that all experiments but those named in `without` need."""
    by_name = states(results)
    reports = [
        (name, report_folder(results, str(made_by(folder)))) for name, folder in finished_folders(results).items()
    ]
    for name, report in _unfinished(results).items():
        if not unfinished or by_name[name].startswith("running"):
            reports.append((name, report))
    if not unfinished:
        set_aside = [(name, key) for name, last in last_launches(results).items() for key in last.get("stopped", ())]
        reports += [(name, report_folder(results, key)) for name, key in set_aside if stopped_training(results, key)]
    wanted = [report for name, report in reports if name not in without]
    return set(folders_with_inputs(results, [*wanted, *unnamed_models(results)]))


def _check_can_be_freed(results: Path, names: Collection[str]) -> None:
    known, launches = states(results), live_launches(results)
    read = [Path(file["path"]) for launch in launches for job in launch.jobs.values() for file in job.files.values()]
    for name in names:
        if name not in known:
            raise InputError(f"{results} has no experiment {name}. {suggest(name, known, 'regraft list shows them.')}")
        folder = (results / "experiments" / name).resolve()
        is_read = any(path.resolve().is_relative_to(folder) for path in read)
        if is_read or any(name in launch.reports for launch in launches):
            raise InputError(f"A command that is still running needs {name}. Stop it, or wait until it has ended.")


def _remove_experiment(folder: Path) -> None:
    staying = added_by_user(folder)
    remove(folder / METRICS)  # first, so that what a kill leaves does not count as finished
    for path in set(folder.iterdir()) - set(staying):
        remove(path)
    if not staying:
        remove(folder)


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
