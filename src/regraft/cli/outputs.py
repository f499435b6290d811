"""Writes the files that a user asks for, whole or not at all."""

import os
import shutil
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from regraft.base.errors import InputError
from regraft.base.paths import nearest

File = Path | IO[bytes]


def check_distinct(inputs: Mapping[str, File | None], outputs: Mapping[str, File | None]) -> None:
    """Refuse an output that is an input or another output, under any name. The keys say what each file is."""
    taken = {_identity(file): role for role, file in inputs.items() if file}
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
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
