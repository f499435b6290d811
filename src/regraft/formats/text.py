"""Opens a file that may be compressed, decodes it by the one rule for encodings, and reads it as lines."""

import bz2
import codecs
import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError, gist
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import LONGEST_RECORD

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 65536
BOM = "\ufeff"
MARKED_ENCODINGS = ("UTF-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
"""Those that have a byte-order mark. UTF-32 comes before UTF-16, whose mark is the start of its own."""
WITHOUT_MARK = {"utf-8-sig": "UTF-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
"""Python's codecs of these names demand or write a mark, which a file that has none must not get."""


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
_DECOMPRESSION_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
)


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
    except _DECOMPRESSION_ERRORS as error:
        raise InputError(
            f"{path} is not a whole {path.suffix} file ({gist(error)}). Compress or copy it again."
        ) from None


def unpacked(path: Path) -> Path:
    """Return the name that the file has once it is unpacked."""
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return path.with_name(Path(_only_member(archive)).name)
    return path.with_suffix("") if path.suffix.lower() in OPENERS else path


def read_head(path: Path) -> bytes:
    """Return the first bytes of a file, in which it may declare its encoding."""
    with open_bytes(path) as file:
        return bytes(file.read(CHUNK))


def read_lines(path: Path, data: ReadOptions | None = None) -> Iterator[str]:
    """Yield a file's lines, without white space at their ends."""
    return map(str.strip, read_raw_lines(path, data))


def read_raw_lines(path: Path, data: ReadOptions | None = None) -> Iterator[str]:
    """Yield a file's lines with all their characters but the LF."""
    with open_bytes(path) as file:
        yield from chain.from_iterable(line_chunks(file, str(path), data))


def line_chunks(file: Any, name: str, data: ReadOptions | None = None) -> Iterator[list[str]]:
    """Yield the lines of a buffered binary file, as many at a time as have arrived, without their LF.

    Taking CR or U+2028 for an end too would shift all later pairs. CR ends lines only in a file that has no LF.
    """
    lines_yielded, pending, line_end = 0, "", "\n"
    for text in chain(decoded(file, name, data), [""]):
        pending += text
        at_end = not text
        only_cr_so_far = not lines_yielded and "\n" not in pending and "\r" in pending[:-1]
        if only_cr_so_far and (at_end or len(pending) > LONGEST_RECORD):
            line_end = "\r"
        if BOM in pending:  # files that were joined have one at the start of a later line too
            pending = pending.replace(line_end + BOM, line_end).removeprefix(BOM)
        lines = pending.split(line_end)
        if len(lines[0]) > LONGEST_RECORD:
            raise InputError(
                f"{name}, line {lines_yielded + 1}: over {LONGEST_RECORD:,} characters. Put one pair on a line."
            )
        pending = lines.pop()
        if at_end and pending:
            lines.append(pending)
        if lines:
            yield lines
            lines_yielded += len(lines)


def encoding_of(head: bytes, stated: str | None) -> str:
    """Return a file's encoding: that of its byte-order mark, or else the named or declared one, or else UTF-8."""
    marked = next((name for name in MARKED_ENCODINGS if head.startswith(BOM.encode(name))), None)
    name = marked or stated or "UTF-8"
    return WITHOUT_MARK.get(codecs.lookup(name).name, name)


def decoded(file: Any, name: str, data: ReadOptions | None = None, declared: str | None = None) -> Iterator[str]:
    """Yield a binary file's text in parts as they arrive, without its byte-order mark. No part is empty."""
    own_key = f", or set {data.option('encoding')}, as to cp1252 or utf-16" if data else ""
    remedy = f"Save the file as UTF-8{own_key}."
    chunks = iter(partial(file.read1, CHUNK), b"")
    head, line = next(chunks, b""), 1
    encoding = encoding_of(head, (data and data.encoding) or declared)
    try:
        for text in codecs.iterdecode(chain([head.removeprefix(BOM.encode(encoding, "ignore"))], chunks), encoding):
            line += text.partition("\0")[0].count("\n")
            if "\0" in text:
                raise InputError(f"{name}, line {line}: has a NUL byte, so it is damaged or in UTF-16. {remedy}")
            yield text
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(encoding, "replace").count("\n")
        raise InputError(f"{name}, line {line}: not {encoding}. {remedy}") from None
