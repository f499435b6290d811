"""SHA-256 of the user's files, computed once for each state of a file."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypedDict

from regraft.base.storage import write_text

CACHE = ".digests"


class InputFile(TypedDict):
    path: str
    sha256: str
    state: str
    """A hash of the file's path, size and times when it was read."""


def describe(path: Path, results: Path) -> InputFile:
    """Return a file's digest, from the cache in `results` if it is there. This writes nothing."""
    state = _state(path)
    cached = results / CACHE / state
    return {
        "path": str(path),
        "sha256": cached.read_text() if cached.exists() else _sha256(path, state),
        "state": state,
    }


def remember(files: Iterable[InputFile], results: Path) -> None:
    for file in files:
        if not (cached := results / CACHE / file["state"]).exists():
            write_text(cached, file["sha256"])


def has_changed(file: InputFile) -> bool:
    path = Path(file["path"])
    state = _state(path)
    return state != file["state"] and _sha256(path, state) != file["sha256"]


def _state(path: Path) -> str:
    stat = path.stat()
    # The change time catches an edit whose tool put the modification time back.
    return hashlib.sha256(ascii((str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode()).hexdigest()


@cache
def _sha256(path: Path, state: str) -> str:
    """The `state` is an argument so that an edited file misses the cache."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
