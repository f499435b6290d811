"""Runs a job in its step's folder: once, under a lock, and with all of its outputs or none."""

import logging
import sys
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from regraft.base import signals
from regraft.base.digests import has_changed
from regraft.base.errors import InputError, in_plain_words
from regraft.base.logs import log_to
from regraft.base.processes import let_threads_sleep
from regraft.base.step_folder import ATTEMPT, CHECKPOINTS, FAILED, LOCK, LOG, STATS, attempt_of
from regraft.base.storage import files_in, move, remove, scratch, write_text
from regraft.workflow.call import Run, call, run_script
from regraft.workflow.gpus import claimed
from regraft.workflow.launch import Job, Launch
from regraft.workflow.torchrun import run_on_ranks

REPORTED = 65
"""The exit status of a step that has said why it failed."""
STOPPED = 75
"""The exit status of a step that was asked to stop, and has saved its work."""

log = logging.getLogger(__name__)


def run(job: Job, launch: Launch, results: Path, run_step: Run = run_script) -> None:
    """Make the job's outputs, unless they are there. A job that does not finish exits the process."""
    let_threads_sleep()
    results = results.absolute()
    folder = results / job.folder
    try:
        signals.listen()
        warnings = log_to(folder, job.step, job.label, job.at_once > 1, job.is_quiet)
        with _lock(folder):
            if _has_work(job, launch, results):
                _record(folder, launch, None)
                _make(job, run_step, results, warnings)
                _record(folder, launch, "finished")
    except signals.Stopped as reason:
        log.info("%s", reason)
        _record(folder, launch, "stopped")
        sys.exit(STOPPED)
    except KeyboardInterrupt:
        _record(folder, launch, "stopped")
        sys.exit(130)
    except Exception as error:
        plain = in_plain_words(error)
        message = plain or f"This is a fault in regraft. Please report it with {folder / LOG}."
        log.error("%s", message, exc_info=not plain)
        with suppress(OSError):
            write_text(folder / FAILED, message)
        _record(folder, launch, "failed")
        sys.exit(REPORTED)


def _lock(folder: Path) -> AbstractContextManager[Any]:
    lock = FileLock(folder / LOCK)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        log.info("waiting for another run that is making %s", folder)
        return lock.acquire()


def _has_work(job: Job, launch: Launch, results: Path) -> bool:
    """A forced job first discards the earlier work. It does so only once, so that its own retries resume."""
    if job.folder not in launch.forced:
        return not job.is_done(results)
    if attempt := attempt_of(launch.id, results / job.folder):
        return attempt["outcome"] != "finished"
    _discard(results / job.folder)
    for folder in launch.downstream([job.folder]) - {job.folder}:
        with suppress(Timeout), FileLock(results / folder / LOCK, blocking=False):  # another run may be making it
            _discard(results / folder)
    return True


def _discard(folder: Path) -> None:
    remove(folder / STATS)
    remove(folder / CHECKPOINTS)


def _record(folder: Path, launch: Launch, outcome: Literal["finished", "stopped", "failed"] | None) -> None:
    with suppress(OSError):  # a full disk gets its own message
        ATTEMPT.write(folder, {"launch": launch.id, "outcome": outcome})


def _make(job: Job, run_step: Run, results: Path, warnings: list[str]) -> None:
    started, folder = time.monotonic(), results / job.folder
    remove(folder / STATS)
    remove(folder / FAILED)
    # On several nodes, srun gives out the GPUs.
    with scratch(folder) as out, claimed(job.devices) if job.uses_gpus and job.nodes == 1 else nullcontext():
        if job.devices * job.nodes > 1:
            stats = run_on_ranks(run_script, job, results, out)
            warnings += stats.pop("warnings")
        else:
            stats = call(run_step, job, results, out)
        for file in filter(has_changed, job.files.values()):
            raise InputError(f"{file['path']} changed after the run had started. Run again.")
        outputs = files_in(out)
        for path in list(out.iterdir()):
            move(path, folder / path.name)
    seconds = round(time.monotonic() - started, 1)
    STATS.write(folder, {"seconds": seconds} | stats | {"warnings": warnings, "outputs": outputs})
    log.debug("finished in %s s", seconds)
