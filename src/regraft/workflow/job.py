"""Runs a step's function in its folder: once, under a lock, and with all of its outputs or none."""

import gc
import logging
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args, get_type_hints

from filelock import FileLock, Timeout
from omegaconf import DictConfig, OmegaConf

from regraft.base import signals
from regraft.base.digests import digest
from regraft.base.errors import InputError, in_plain_words
from regraft.base.logs import log_to
from regraft.base.records import Record
from regraft.base.step_folder import FAILED, LOCK, STATS, is_finished
from regraft.base.storage import files_in, move, scratch, write_text
from regraft.workflow.gpus import claimed
from regraft.workflow.provenance import provenance
from regraft.workflow.torchrun import run_on_ranks

REPORTED = 65
"""The exit status of a step that has said why it failed."""
STOPPED = 75
"""The exit status of a step that was asked to stop, and has saved its work."""

log = logging.getLogger(__name__)


def read_log(folder: Path) -> str:
    return (folder / "log").read_text(errors="replace") if (folder / "log").exists() else ""


def input_folders(frozen: Record, results: Path) -> dict[str, Path]:
    """By role, which starts with the step's name."""
    return {role: results / "steps" / role.partition("_")[0] / key for role, key in frozen["inputs"].items()}


def run(frozen: DictConfig, function: str) -> None:
    """The body of every script in `workflow/scripts`. The working folder is the results folder.

    `function` is written `MODULE:NAME`. Importing it takes seconds, in which a signal must already be answered.
    """
    folder = Path("steps", frozen.step, frozen.key).absolute()
    try:
        signals.listen()
        warnings = log_to(folder / "log", frozen.step, frozen.get("label"), frozen.get("at_once", 1) > 1)
        with _lock(folder):
            if not is_finished(folder):
                _make(OmegaConf.to_container(frozen, resolve=True), function, folder, warnings)
    except signals.Stopped as reason:
        log.info("%s", reason)
        sys.exit(STOPPED)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        plain = in_plain_words(error)
        message = plain or f"This is a fault in regraft. Please report it with {folder / 'log'}."
        log.error("%s", message, exc_info=not plain)
        with suppress(OSError):
            write_text(folder / FAILED, message)
        sys.exit(REPORTED)


def call(function: str, frozen: Record, folder: Path, out: Path) -> Record:
    step = _imported(function)
    hints = get_type_hints(step)
    arguments = {name: _typed(value, hints[name]) for name, value in frozen["settings"].items()}
    arguments |= input_folders(frozen, Path.cwd())
    if frozen["files"]:
        arguments["files"] = {role: Path(file["path"]) for role, file in frozen["files"].items()}
    if "folder" in hints:
        arguments["folder"] = folder
    stats = step(**arguments, out=out)
    digests = {
        role: {"file": Path(file["path"]).name, "sha256": file["sha256"]} for role, file in frozen["files"].items()
    }
    return stats | {"provenance": provenance() | {"inputs": digests}}


@cache
def _imported(function: str) -> Callable[..., Record]:
    """Looking for garbage among the objects of torch and transformers would add over a second to every step."""
    gc.disable()
    try:
        step: Callable[..., Record] = resolve_name(function)
    finally:
        gc.freeze()
        gc.enable()
    return step


def _lock(folder: Path) -> Any:
    lock = FileLock(folder / LOCK)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        log.info("waiting for another run that is making %s", folder)
        return lock.acquire()


def _make(frozen: Any, function: str, folder: Path, warnings: list[str]) -> None:
    started = time.monotonic()
    ranks = frozen["ranks"]
    for mark in (STATS.name, FAILED):
        (folder / mark).unlink(missing_ok=True)
    with scratch(folder) as out, claimed(ranks["devices"]) if ranks else nullcontext():
        if ranks and ranks["devices"] * ranks["nodes"] > 1:
            task = {"function": function, "frozen": frozen}
            stats = run_on_ranks(task, ranks["devices"], ranks["nodes"], out)
            warnings += stats.pop("warnings")
        else:
            stats = call(function, frozen, folder, out)
        for file in frozen["files"].values():
            if digest(Path(file["path"]), Path()) != file["sha256"]:
                raise InputError(f"{file['path']} changed after the run had started. Run again.")
        outputs = files_in(out)
        for path in list(out.iterdir()):
            move(path, folder / path.name)
    seconds = round(time.monotonic() - started, 1)
    STATS.write(folder, {"seconds": seconds} | stats | {"warnings": warnings, "outputs": outputs})
    log.debug("finished in %s s", seconds)


def _typed(value: Any, hint: Any) -> Any:
    """A section of the config, or each in a list of them, as its dataclass. Any other value as it is."""
    kinds = [hint]
    for kind in kinds:
        kinds += get_args(kind)
    section: Any = next(filter(is_dataclass, kinds), None)
    if not section or value is None:
        return value
    return [section(**inner) for inner in value] if isinstance(value, list) else section(**value)
