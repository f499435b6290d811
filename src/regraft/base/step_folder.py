"""The files that every step's folder has beside the step's outputs."""

from pathlib import Path
from typing import Literal, TypedDict, TypeVar, cast

from regraft.base.migrations import stats_from_format_1
from regraft.base.records import Record, RecordFile

Stats = TypeVar("Stats")


class Position(TypedDict):
    """How far a long step has come, in its own unit, such as updates."""

    done: int
    total: int


class Attempt(TypedDict):
    """The last time that a job worked on the step."""

    launch: str
    outcome: Literal["finished", "stopped", "failed"] | None
    """None while the job runs, and after it was killed."""


STATS: RecordFile[Record] = RecordFile("stats.json", format=2, upgrades={1: stats_from_format_1})
"""A step writes this file last, and lists its other outputs in it."""
POSITION: RecordFile[Position] = RecordFile(".position.json")
ATTEMPT: RecordFile[Attempt] = RecordFile(".attempt.json")
CHECKPOINTS = "checkpoints"
"""The folder in which a step keeps what lets it resume."""
FAILED = "failed"
"""The file that says why the last attempt failed."""
LOCK = ".lock"
LOG = "log"
"""The log of all attempts."""
ATTEMPT_LOG = "attempt.log"
"""The log that is declared to Snakemake, which deletes it before each attempt."""


def is_finished(folder: Path) -> bool:
    return (folder / STATS).exists() and all((folder / name).exists() for name in STATS.read(folder)["outputs"])


def attempt_of(launch: str, folder: Path) -> Attempt | None:
    """Return the step's last attempt, if a job of this launch made it."""
    attempt = ATTEMPT.read(folder) if (folder / ATTEMPT).exists() else None
    return attempt if attempt and attempt["launch"] == launch else None


def read_stats(folder: Path, kind: type[Stats]) -> Stats:
    """Read the statistics of a step whose function returns `kind`."""
    return cast(Stats, STATS.read(folder))


def checkpoint_folder(checkpoints: Path, update: int) -> Path:
    return checkpoints / f"step-{update:09}"


def saved_updates(checkpoints: Path) -> list[int]:
    """Return the updates that have a checkpoint, in ascending order."""
    return sorted(int(path.name.removeprefix("step-")) for path in checkpoints.glob("step-" + "[0-9]" * 9))
