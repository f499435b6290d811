"""Keeps the steps that share a machine, or one allocation of Slurm's, off each other's GPUs."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from regraft.base import visible_gpus
from regraft.base.errors import InputError
from regraft.base.visible_gpus import VISIBLE

log = logging.getLogger(__name__)


@contextmanager
def claimed(count: int) -> Iterator[None]:
    """Leave only `count` GPUs visible that no other run of regraft uses. CUDA must not have started yet."""
    import torch  # the other steps do without it

    present, given = torch.cuda.device_count(), os.environ.get(VISIBLE)
    names = [name.strip() for name in given.split(",")] if given else list(map(str, range(present)))
    if given and not (present or visible_gpus.are_hidden() or visible_gpus.count()):
        log.warning("%s names GPUs, but this machine has none. The step runs on the CPU.", VISIBLE)
    if not present or torch.cuda.is_initialized():
        yield
        return
    if count > present:
        place = "this Slurm job has" if "SLURM_JOB_ID" in os.environ else "this machine shows"
        raise InputError(f"train.devices={count}, but {place} {present} GPUs. Lower it.")
    with ExitStack() as locks:
        if not (taken := _take(names[:present], count, locks)):
            log.info("waiting for GPUs that another run is using")
        while not taken:
            time.sleep(1)
            taken = _take(names[:present], count, locks)
        os.environ[VISIBLE] = ",".join(taken)
        try:
            yield
        finally:
            if given is None:
                del os.environ[VISIBLE]
            else:
                os.environ[VISIBLE] = given


def _take(names: Sequence[str], count: int, locks: ExitStack) -> list[str]:
    """Lock `count` GPUs or none, so that two runs cannot each hold half of what the other waits for."""
    taken = []
    for name in names:
        with suppress(Timeout):
            lock = FileLock(_lock_file(name), mode=0o666)
            locks.enter_context(lock.acquire(blocking=False))
            taken.append(name)
        if len(taken) == count:
            return taken
    locks.close()
    return []


def _lock_file(name: str) -> Path:
    """Slurm may number the GPUs of each job, and of each srun in it, from 0. So each of those has locks of its own.

    A job that regraft has submitted is alone with its locks, and so gets the GPUs that Slurm gave it at once.
    """
    allocation = [os.environ[key] for key in ("SLURM_JOB_ID", "SLURM_STEP_ID") if key in os.environ]
    return Path(tempfile.gettempdir(), f"regraft-gpu-{'-'.join([*allocation, Path(name).name])}.lock")
