"""Requests to stop. A training answers them between two updates, so that it can save first."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

WARNING = signal.SIGURG
"""What Slurm sends before a job's time is up. Snakemake and torchrun ignore it, so it reaches the step alone."""
SIGNALS = (signal.SIGINT, signal.SIGTERM, WARNING)

received: list[int] = []


class Stopped(Exception):
    """The work so far is saved, and the same command goes on from it."""


def listen() -> None:
    """Remember a warning. Take only the first Ctrl-C, because the launcher passes that on too."""

    def interrupt(*_: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(WARNING, _note)
    signal.signal(signal.SIGINT, interrupt)


@contextmanager
def deferred() -> Iterator[None]:
    """Only add the signals to `received` while inside, so that the caller can answer them when it is safe."""
    before = {number: signal.signal(number, _note) for number in SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_IGN if number in received else handler)
        received.clear()


def _note(number: int, _: Any) -> None:
    received.append(number)
