"""JSON Lines, and JSON with a list of records at its top or under one of its keys."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import ijson

from regraft.base.errors import InputError, gist
from regraft.config.datasets import DataSet
from regraft.formats.entry import DEEPEST, LONGEST_RECORD, Entry
from regraft.formats.records import read_records
from regraft.formats.text import BOM, decoded, open_bytes, read_lines

_decode = json.JSONDecoder(parse_float=str, parse_int=str, strict=False).decode
"""Numbers stay as they are written."""
_STRINGS = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_PARTS = re.compile(rb"[^\n]{1,1000}\n?|\n")
"""The parser is fed in these, so that it never gets far past a limit."""
_LONE_SURROGATE = re.compile(rb"[^\\]\\u[dD][89abAB]\w\w[^\\]")
"""The parser would make a question mark of it."""
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_json(path: Path, data: DataSet) -> Iterator[Entry]:
    """Each of the two suffixes is in use for both forms, so the start of the file decides."""
    with open_bytes(path) as file:
        start = next(decoded(file, str(path), data)).lstrip(f"{BOM} \t\r\n")
    first, _, rest = start.partition("\n")
    first = first.rstrip()
    if data.format == "jsonl":
        as_lines = first != "{" and not first.startswith("[")
    else:
        as_lines = first.startswith("{") and first.endswith("}") and bool(rest.strip())
    return read_records(path, (_lines if as_lines else _document)(path, data), data, "line")


def _lines(path: Path, data: DataSet) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(path, data), 1):
        if not line:
            continue
        if line.count("[") + line.count("{") > DEEPEST and _depth(line) > DEEPEST:
            raise InputError(f"{path}, line {number}: nested over {DEEPEST} deep. Flatten the record.")
        try:
            record = _decode(line)
            if _SURROGATE.search(line):
                json.dumps(record, ensure_ascii=False).encode()
        except ValueError as error:
            if not data.skip_bad_rows:
                reason = error.msg if isinstance(error, json.JSONDecodeError) else "half of a surrogate pair"
                raise InputError(
                    f"{path}, line {number}: not valid JSON ({reason}). "
                    f"Mend it, or set {data.option('skip_bad_rows')}=true."
                ) from None
            record = Entry(number, line, "", "bad row")
        yield number, record


def _depth(line: str) -> int:
    level = deepest = 0
    for bracket in re.findall(r"[\[\]{}]", _STRINGS.sub("", line)):
        level += 1 if bracket in "[{" else -1
        deepest = max(deepest, level)
    return deepest


def _document(path: Path, data: DataSet) -> Iterator[tuple[int, Any]]:
    """The objects in a list at the top or under a key. Where the top holds no such list, it is a record itself."""
    top: Any = None
    record: Any = None
    lists: set[str] = set()
    depth = top_start = start = start_size = 0
    for line, size, prefix, event, value in _events(path, data):
        depth += event.startswith("start_") - event.startswith("end_")
        if depth > DEEPEST:
            raise InputError(f"{path}, line {line}: nested over {DEEPEST} deep. Flatten the record.")
        if record is None and event == "start_map":
            if depth == 1:
                top, top_start, start_size = ijson.ObjectBuilder(), line, size
            elif depth <= 3 and (prefix == "item" or (depth == 3 and prefix.endswith(".item"))):
                top, record, start, start_size, level = None, ijson.ObjectBuilder(), line, size, depth
                lists.add(key := prefix.removesuffix(".item"))
                if len(lists) > 1 and not data.subset:
                    names = " and ".join(sorted(lists))
                    raise InputError(f"{path} has the lists {names}. Choose one with {data.option('subset')}.")
        elif record is None and prefix == "item" and event != "end_map":
            yield line, value
        if builder := record or top:
            if size - start_size > LONGEST_RECORD:
                raise _too_long(path, start if record else top_start)
            builder.event(event, value)
        if record and depth < level:
            if key in (data.subset or key, "item"):
                yield start, record.value
            record = None
        elif top and not depth:
            yield from ((top_start, record) for record in _rows(top.value))
            top = None


def _rows(top: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of a table that is stored column by column, as pandas does by default. Anything else is one record."""
    columns = {name: dict(enumerate(own)) if isinstance(own, list) else own for name, own in top.items()}
    rows = [list(own) if isinstance(own, dict) else [] for own in columns.values()]
    if not rows or not rows[0] or rows.count(rows[0]) < len(rows) or not all(str(row).isdigit() for row in rows[0]):
        return [top]
    return [{name: own[row] for name, own in columns.items()} for row in rows[0]]


def _events(path: Path, data: DataSet) -> Iterator[tuple[int, int, str, str, Any]]:
    """The parser's events, each after its line and the bytes read so far."""
    events = ijson.sendable_list()
    parser = ijson.parse_coro(events, multiple_values=True)
    line, size, last = 1, 0, 0
    with open_bytes(path) as file:
        texts = decoded(file, str(path), data)
        try:
            for text in chain([next(texts).removeprefix(BOM)], texts):
                for part in _PARTS.findall(text.encode()):
                    if _LONE_SURROGATE.search(part):
                        raise ValueError("half of a surrogate pair")
                    parser.send(part)
                    size += len(part)
                    yield from ((line, size, prefix, event, value) for prefix, event, value in events)
                    last = size if events or part.isspace() else last
                    if size - last > LONGEST_RECORD:
                        raise _too_long(path, line)
                    events.clear()
                    line += part.endswith(b"\n")
            if size:
                parser.close()
        except (ijson.JSONError, ValueError) as error:
            reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise InputError(f"{path}, line {line}: not valid JSON ({gist(Exception(reason))}). Mend it.") from None


def _too_long(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: a record of over {LONGEST_RECORD:,} bytes. Give a list with a record for each pair."
    )
