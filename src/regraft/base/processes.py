"""Worker processes that do not outlive the step that started them."""

import ctypes
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

MOST_WORKERS = 8
PR_SET_PDEATHSIG = 1


def cores() -> int:
    """Return the number of cores that Snakemake gave the step, or else all that it may use."""
    return int(os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0)))


def let_threads_sleep() -> None:
    """Call this before torch is imported, whose threads spin while they wait for each other.

    With the default count of spins, one other busy process makes a training three times as slow.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def end_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def in_parallel(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Run `function` on each task in worker processes, and yield the results in order."""
    if (workers := min(cores(), MOST_WORKERS, len(tasks))) < 2:
        yield from map(function, tasks)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker) as pool:
        yield from pool.map(function, tasks)


def _start_worker() -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the step answers Ctrl-C
