"""A step's messages: plain lines in its log and on stderr, and a live bar when stderr is a terminal."""

import logging
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from regraft.base.step_folder import ATTEMPT_LOG, LOG

PROGRESS = logging.INFO - 1
"""The level of the lines that a bar replaces on a terminal."""


def log_to(
    folder: Path, step: str, label: str | None = None, shares_screen: bool = False, is_quiet: bool = False
) -> list[str]:
    """Send regraft's log to a step's folder and to stderr. The list that is returned collects the warnings.

    A quiet step shows only its errors.
    """
    logging.raiseExceptions = False  # a full disk gets its own message
    files = [logging.FileHandler(folder / name, encoding="utf-8") for name in (LOG, ATTEMPT_LOG)]
    for file in files:
        file.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    console = _Console(f"{step} ({label})" if label else step, sys.stderr.isatty() and not shares_screen, is_quiet)
    logger = logging.getLogger("regraft")
    logger.setLevel(logging.DEBUG)
    logger.handlers = [*files, console]
    logger.propagate = False
    return console.warnings


def bar(step: str, total: int, unit: str, done: int = 0, shown: bool = True, estimates: bool = True) -> Any:
    """A caller that knows better what time is left turns off the bar's `estimates`, and ends its postfix with it."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} {unit}{postfix}"
    replaced = any(handler.level == PROGRESS for handler in logging.getLogger("regraft").handlers)
    return tqdm(
        desc=step,
        total=total,
        initial=done,
        unit=unit,
        bar_format=layout + ", {remaining} left" if estimates else layout,
        smoothing=0.05,
        disable=None if shown and not replaced else True,
        leave=False,
    )


def in_words(seconds: float) -> str:
    """Round a duration to the unit that a person would use."""
    size, unit = (3600, "hour") if seconds >= 3 * 3600 else (60, "minute") if seconds >= 120 else (1, "second")
    count = max(1, round(seconds / size))
    return f"{count} {unit}{'s' if count > 1 else ''}"


class _Console(logging.Handler):
    def __init__(self, step: str, has_bars: bool, is_quiet: bool) -> None:
        super().__init__(logging.INFO if has_bars else PROGRESS)
        self.step, self.is_quiet = step, is_quiet
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            self.warnings.append(record.getMessage())
        if self.is_quiet and record.levelno < logging.ERROR:
            return
        label = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        # In one write, as other steps may share the screen.
        tqdm.write(f"{self.step}: {label}{self.format(record)}\n", file=sys.stderr, end="")
