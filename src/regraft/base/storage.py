"""Reading and writing regraft's own files, so that a kill never leaves half of one."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.write_text(text, encoding="utf-8", newline="\n")
    sync(draft)
    draft.replace(path)


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Yield an empty folder inside `folder`, for files that are renamed into place. The caller locks `folder`."""
    draft = folder / ".draft"
    remove(draft)
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        remove(draft)


def move(source: Path, target: Path) -> None:
    """Rename a file or folder over `target`, once its bytes are on the disk."""
    sync(source)
    remove(target)
    source.rename(target)


def sync(path: Path) -> None:
    """Wait until the bytes of a file, or of all files in a folder, are on the disk."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as opened:
            os.fsync(opened.fileno())


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name, so that both share their disk space. Copy it where the file system cannot."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


def is_locked(path: Path) -> bool:
    """Tell whether a process holds the `FileLock` at `path`. This needs no write access."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
