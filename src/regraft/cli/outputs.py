"""Writes what a user asks for, whole or not at all, and never over what was read or edited."""

import io
import os
import shutil
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import IO

from regraft.base.errors import InputError
from regraft.base.paths import nearest

File = Path | IO[bytes]


def check_distinct(inputs: Mapping[str, Iterable[File]], outputs: Mapping[str, File | None]) -> None:
    """Refuse an output that is an input or another output, under any name. The keys say what each file is."""
    taken = {_identity(file): role for role, files in inputs.items() for file in files}
    for role, file in outputs.items():
        if file and (identity := _identity(file)):
            if identity in taken:
                raise InputError(f"{role.capitalize()} is the same file as {taken[identity]}. Write to another file.")
            taken[identity] = role


def _identity(file: File) -> object:
    """Return what all names of one regular file share, or None for a pipe or a terminal."""
    with suppress(OSError, AttributeError):
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return os.path.realpath(file) if isinstance(file, Path) else None


def has_content(path: Path | None) -> bool:
    return path is not None and path.is_file() and path.stat().st_size > 0


def refuse_to_replace(path: Path | None) -> None:
    if has_content(path):
        raise InputError(f"{path} exists, and someone may have edited it. Name another file, or add --overwrite.")


def state_of(path: Path) -> tuple[int, int, int] | None:
    """Return figures that change whenever a file is saved, or None if there is no file."""
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Raise an OSError unless all that the block prints is written."""
    stdout = sys.stdout
    if stdout is None:  # it was closed, as by `>&-`
        raise InputError("There is no standard output. Send it to /dev/null instead.")
    # Under PYTHONUNBUFFERED, Python drops the rest of a write that the system takes only in part.
    if sys.stdout is sys.__stdout__ and isinstance(stdout.buffer, io.RawIOBase):
        stdout = os.fdopen(stdout.fileno(), "w", 1, stdout.encoding, stdout.errors, closefd=False)
    try:
        with redirect_stdout(stdout):
            yield
    finally:
        try:
            stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())  # or Python would try again as it exits
            raise


@contextmanager
def whole_file(path: Path | None) -> Iterator[IO[bytes]]:
    """Yield a file whose bytes appear at `path` only if the block ends well. Without a path, yield stdout."""
    if path is None:
        yield sys.stdout.buffer
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        with path.open("wb") as device:
            yield device
        return
    path = Path(os.path.realpath(path))
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}. {nearest(path.parent, 'Make it first.')}")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"{path} may not be written. Check its permissions, or name another file.")
    state = state_of(path)
    # The long work goes into a file without a name, so that a kill leaves nothing behind.
    with tempfile.TemporaryFile(dir=path.parent) as unnamed:
        yield unnamed
        unnamed.seek(0)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                shutil.copyfileobj(unnamed, file)
                file.flush()
                os.fsync(file.fileno())
            if state_of(path) != state:
                raise InputError(f"{path} was saved by someone else meanwhile, and stays so. Run the command again.")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
