"""Opens a file that may be compressed, and reads it as lines."""

import bz2
import codecs
import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError, gist
from regraft.config.datasets import DataSet
from regraft.formats.entry import LONGEST_RECORD

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 65536
BOM = "\ufeff"


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise InputError(f"{archive.filename} holds {len(names)} files. Unpack it, and name the one with the pairs.")
    return names[0]


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return archive.open(_only_member(archive))


OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zip": _open_zip,
}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    with path.open("rb") as plain:
        if not (opener := OPENERS.get(path.suffix.lower())):
            yield plain
            return
    try:
        with opener(path) as file:
            yield file
    except BrokenPipeError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a whole {path.suffix} file ({gist(error)}). Compress or copy it again."
        ) from None


def unpacked(path: Path) -> Path:
    """The name that the file has once it is unpacked."""
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return path.with_name(Path(_only_member(archive)).name)
    return path.with_suffix("") if path.suffix.lower() in OPENERS else path


def read_lines(path: Path, data: DataSet | None = None) -> Iterator[str]:
    """Without white space at their ends."""
    for lines in read_chunks(path, data):
        yield from map(str.strip, lines)


def read_chunks(path: Path, data: DataSet | None = None) -> Iterator[list[str]]:
    with open_bytes(path) as file:
        yield from line_chunks(file, str(path), data)


def line_chunks(file: Any, name: str, data: DataSet | None = None) -> Iterator[list[str]]:
    """The lines of a buffered binary file, as many at a time as have arrived, without their LF.

    Taking CR or U+2028 for an end too would shift all later pairs. CR ends lines only in a file that has no LF.
    """
    done, rest, end = 0, "", "\n"
    for text in decoded(file, name, data):
        rest += text
        if not done and "\n" not in rest and "\r" in rest[:-1] and (not text or len(rest) > LONGEST_RECORD):
            end = "\r"
        lines = (rest.replace(end + BOM, end) if BOM in rest else rest).split(end)
        if lines[0].startswith(BOM):  # files that were joined have one in the middle
            lines[0] = lines[0][1:]
        if len(lines[0]) > LONGEST_RECORD:
            raise InputError(f"{name}, line {done + 1}: over {LONGEST_RECORD:,} characters. Put one pair on a line.")
        rest = lines.pop()
        if lines := [*lines, rest] if rest and not text else lines:
            yield lines
            done += len(lines)


def decoded(file: Any, name: str, data: DataSet | None = None) -> Iterator[str]:
    """The text in parts. Only the last is empty."""
    encoding = (data and data.encoding) or "UTF-8"
    remedy = "Save the file as UTF-8" + (
        f", or set {data.option('encoding')}, as to cp1252 or utf-16." if data else "."
    )
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    while True:
        raw = file.read1(CHUNK)
        try:
            text = decoder.decode(raw, final=not raw)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(encoding, "replace").count("\n")
            raise InputError(f"{name}, line {line}: not {encoding}. {remedy}") from None
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise InputError(f"{name}, line {line}: has a NUL byte, so it is damaged or in UTF-16. {remedy}")
        line += text.count("\n")
        if text or not raw:
            yield text
        if not raw:
            return
