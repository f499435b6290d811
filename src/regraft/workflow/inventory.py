"""What a results folder holds: each experiment's state, and the steps that none of them needs."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from regraft.base.errors import InputError
from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import FAILED, LOCK, STATS, is_finished
from regraft.base.storage import remove
from regraft.reports.experiments import finished_folders, made_by
from regraft.workflow.graph import LAUNCHED, VERSIONS, read_frozen
from regraft.workflow.job import input_folders, read_log


def states(results: Path) -> dict[str, str]:
    """By the experiment's name. One that was launched again has the state of that launch."""
    _check(results)
    found = dict.fromkeys(finished_folders(results), "finished")
    for name, report in _unfinished(results).items():
        found[name] = _state([folder for folder in _with_inputs([report]) if not is_finished(folder)])
    return dict(sorted(found.items()))


def unneeded(results: Path, unfinished: bool) -> list[Path]:
    """With `unfinished`, also the steps of experiments that are neither finished nor running."""
    state = states(results)
    reports = [results / "steps" / "report" / str(made_by(own)) for own in finished_folders(results).values()]
    reports += [own for name, own in _unfinished(results).items() if not unfinished or "running" in state[name]]
    needed = set(_with_inputs(reports))
    folders = [path for step in VERSIONS for path in sorted((results / "steps" / step).glob("[0-9a-f]" * 16))]
    return [folder for folder in folders if folder not in needed and not _is_running(folder)]


def free(results: Path, shown: Iterable[Path], unfinished: bool) -> list[Path]:
    """Delete those of `shown` that are still unneeded."""
    folders = sorted(set(shown) & set(unneeded(results, unfinished)))
    for folder in folders:
        remove(folder / STATS)  # first, so that what a kill leaves does not count as finished
        remove(folder)
    return folders


def size_of(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())


def _check(results: Path) -> None:
    if not any((results / name).is_dir() for name in ("steps", "experiments")):
        raise InputError(f"{results} holds no results. Name the folder with --results.")


def _unfinished(results: Path) -> dict[str, Path]:
    """The report step of each experiment whose last launch has not reached it."""
    keys = {
        path.stem: RecordFile[Record](path.name).read(path.parent)["report"]
        for path in (results / LAUNCHED).glob("[!.]*.json")
    }
    reports = {name: results / "steps" / "report" / key for name, key in keys.items()}
    return {name: folder for name, folder in reports.items() if folder.exists() and not (folder / STATS).exists()}


def _with_inputs(reports: Iterable[Path]) -> Iterator[Path]:
    folders, seen = list(reports), set()
    for folder in folders:
        if folder not in seen and (folder / "config.yaml").exists():
            seen.add(folder)
            folders += input_folders(read_frozen(folder), folder.parents[2]).values()
            yield folder


def _state(missing: list[Path]) -> str:
    for folder in filter(_is_running, missing):
        return f"running {_place(folder)}"
    for folder in (folder for folder in missing if (folder / FAILED).exists()):
        return f"failed in {_place(folder)}"
    started = [folder for folder in missing if (folder / "log").exists()]
    return f"stopped in {_place(started[0])}" if started else "waiting"


def _place(folder: Path) -> str:
    updates = re.findall(r"update (\d+/\d+)", read_log(folder))
    return f"{folder.parent.name} ({updates[-1]})" if updates else folder.parent.name


def _is_running(folder: Path) -> bool:
    if not (folder / LOCK).exists():
        return False
    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True
