"""Times a command from its start."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from heat import CLOCK

TICK, LONGEST_TICK = 0.2, 2.0
"""After a longer tick the benchmark was suspended, as by Ctrl-Z, and that time does not count."""


def run_timed(command: Sequence[str], folder: Path, goes_on: Callable[[float], bool] = lambda _: True) -> float | None:
    """Keep the command's seconds in `CLOCK`, and return them at its end. If `goes_on` ends it sooner, return None."""
    seconds, last, log_path = 0.0, time.monotonic(), folder / "log"
    _show(seconds, folder)
    with log_path.open("w") as log, subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT) as process:
        while process.poll() is None:
            time.sleep(TICK)
            now = time.monotonic()
            seconds, last = seconds + (now - last if now - last < LONGEST_TICK else TICK), now
            _show(seconds, folder)
            if not goes_on(seconds):
                process.terminate()
                return None
    if process.returncode:
        sys.exit(log_path.read_text()[-3000:])
    return seconds


def _show(seconds: float, folder: Path) -> None:
    draft = folder / f".{CLOCK}"
    draft.write_text(str(seconds))
    draft.replace(folder / CLOCK)
