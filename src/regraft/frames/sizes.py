"""Checks that a table holds as many values as it announces. kaldi-native-io allocates them before it reads any.

Each `end_of_` function takes the bytes and the start of a value, and returns the value's end. It returns None for a
value of another kind, which the library refuses by itself. It raises a ValueError for an impossible size.
"""

import mmap
import re
import struct
from collections.abc import Callable, Iterable
from pathlib import Path

from regraft.base.errors import InputError

EndOfValue = Callable[[mmap.mmap, int], int | None]

KEY = re.compile(rb"\s*(\S+)[ \t]?")
BINARY = b"\0B"
MATRIX = re.compile(rb"\0B(FM|DM|CM|CM2|CM3)\s")
VECTOR = re.compile(rb"\0B(FV|DV)\s")
VALUE_BYTES = {b"FM": 4, b"DM": 8, b"CM": 1, b"CM2": 2, b"CM3": 1, b"FV": 4, b"DV": 8}
INTEGER = struct.Struct("<xi")
"""Kaldi writes a single number after a byte that gives its size."""
SHAPE, COMPRESSED_SHAPE = struct.Struct("<xixi"), struct.Struct("<8xii")
PERCENTILE_BYTES = 8
"""A matrix of the kind CM has these for each column."""


def check_archive(archive: Path, end_of_value: EndOfValue, shown: Path) -> None:
    """Check each value in turn. `shown` is the file's name in a message."""
    with archive.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end: int | None = 0
        while end is not None and (key := KEY.match(data, end)):
            end = _checked_end(data, key.end(), end_of_value, shown, key[1].decode(errors="replace"))


def check_offsets(archive: Path, end_of_value: EndOfValue, offsets: Iterable[tuple[str, int]]) -> None:
    """Check the values that a script points to. `offsets` has an utterance with each."""
    if not archive.stat().st_size:
        raise InputError(f"{archive} is empty. Write or copy it again.")
    with archive.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for utterance, offset in offsets:
            _checked_end(data, min(offset, len(data)), end_of_value, archive, utterance)


def end_of_matrix(data: mmap.mmap, start: int) -> int | None:
    if not (header := MATRIX.match(data, start)):
        return _end_of_text_matrix(data, start)
    kind = header[1]
    shape = COMPRESSED_SHAPE if kind.startswith(b"C") else SHAPE
    rows, columns = shape.unpack_from(data, header.end())
    if min(rows, columns) <= 0 and (rows, columns) != (0, 0):
        raise ValueError
    column_bytes = rows * VALUE_BYTES[kind] + (PERCENTILE_BYTES if kind == b"CM" else 0)
    return _after(data, header.end() + shape.size, columns, column_bytes)


def end_of_vector(data: mmap.mmap, start: int) -> int | None:
    if not (header := VECTOR.match(data, start)):
        return _end_of_text(data, start, b"]")
    [length] = INTEGER.unpack_from(data, header.end())
    return _after(data, header.end() + INTEGER.size, length, VALUE_BYTES[header[1]])


def end_of_alignment(data: mmap.mmap, start: int) -> int | None:
    if (frames := _frame_count(data, start)) is None:
        return _end_of_text(data, start, b"\n")
    return _after(data, start + len(BINARY) + INTEGER.size, frames, INTEGER.size)


def end_of_posterior(data: mmap.mmap, start: int) -> int | None:
    if (frames := _frame_count(data, start)) is None:
        return _end_of_text(data, start, b"\n")
    end = start + len(BINARY) + INTEGER.size
    for _ in range(frames):
        [classes] = INTEGER.unpack_from(data, end)
        end += INTEGER.size
        if classes:  # each has a label, and a probability in single or double precision
            end = _after(data, end, classes, INTEGER.size + 1 + data[end + INTEGER.size])
    return end


def _checked_end(data: mmap.mmap, start: int, end_of_value: EndOfValue, shown: Path, utterance: str) -> int | None:
    try:
        return end_of_value(data, start)
    except (ValueError, IndexError, struct.error):
        raise InputError(
            f"{shown} is damaged or cut off near the utterance {utterance[:80]}, whose size does not fit its data. "
            "Check the key, or write the file again."
        ) from None


def _frame_count(data: mmap.mmap, start: int) -> int | None:
    """Return the number with which a binary alignment or posterior starts."""
    if data[start : start + len(BINARY) + 1] != BINARY + b"\4":
        return None
    return int(INTEGER.unpack_from(data, start + len(BINARY))[0])


def _after(data: mmap.mmap, start: int, count: int, bytes_each: int) -> int:
    if not start <= (end := start + count * bytes_each) <= len(data):
        raise ValueError
    return end


def _end_of_text(data: mmap.mmap, start: int, last: bytes) -> int | None:
    is_binary, end = data[start : start + len(BINARY)] == BINARY, data.find(last, start)
    return None if is_binary or end < 0 else end + 1


def _end_of_text_matrix(data: mmap.mmap, start: int) -> int | None:
    """The library makes room for as many values in each row as the first one has."""
    if end := _end_of_text(data, start, b"]"):
        text = data[start : end - 1].partition(b"[")[2]
        rows = [row for row in re.split(rb"[\n;]", text) if row.strip()]
        if rows and len(rows) * len(rows[0].split()) > len(text):
            raise ValueError
    return end
