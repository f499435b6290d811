"""Keeps two runs on one machine off each other's GPUs. On a cluster, Slurm does that."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from regraft.base.errors import InputError

VISIBLE = "CUDA_VISIBLE_DEVICES"

log = logging.getLogger(__name__)


@contextmanager
def claimed(count: int) -> Iterator[None]:
    """Leave only `count` GPUs visible that no other run of regraft uses. CUDA must not have started yet."""
    import torch  # the other steps do without it

    present = torch.cuda.device_count()
    names = os.environ[VISIBLE].split(",") if os.environ.get(VISIBLE) else list(map(str, range(present)))
    if not present and names not in ([], ["-1"]):
        log.warning("%s names GPUs, but this torch finds none. The step runs on the CPU.", VISIBLE)
    if not present or "SLURM_JOB_ID" in os.environ or torch.cuda.is_initialized():
        yield
        return
    if count > present:
        raise InputError(f"train.devices={count}, but this machine shows {present} GPUs. Lower it.")
    with ExitStack() as locks:
        if not (taken := _take(names[:present], count, locks)):
            log.info("waiting for GPUs that another run is using")
        while not taken:
            time.sleep(1)
            taken = _take(names[:present], count, locks)
        os.environ[VISIBLE] = ",".join(taken)
        yield


def _take(names: Sequence[str], count: int, locks: ExitStack) -> list[str]:
    """Lock `count` GPUs or none, so that two runs cannot each hold half of what the other waits for."""
    taken = []
    for name in names:
        with suppress(Timeout):
            lock = FileLock(Path(tempfile.gettempdir(), f"regraft-gpu-{Path(name).name}.lock"), mode=0o666)
            locks.enter_context(lock.acquire(blocking=False))
            taken.append(name)
        if len(taken) == count:
            return taken
    locks.close()
    return []
