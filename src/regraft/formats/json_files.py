"""JSON Lines, and JSON with a list of records at its top or under one of its keys."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import ijson

from regraft.base.errors import InputError, gist, suggest
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import DEEPEST, LONGEST_RECORD, Entry
from regraft.formats.records import read_records
from regraft.formats.text import decoded, open_bytes, read_lines

_decode = json.JSONDecoder(parse_float=str, parse_int=str, strict=False).decode
"""This decoder keeps numbers as the text that they are written in."""
STRINGS = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_PARTS = re.compile(rb"[^\n]{1,1000}\n?|\n")
"""The parser is fed in parts of this form, so that it never gets far past a limit."""
_LONE_SURROGATE = re.compile(rb"[^\\]\\u[dD][89abAB]\w\w[^\\]")
"""The parser would silently turn half of a surrogate pair into a question mark."""
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_json(path: Path, data: ReadOptions) -> Iterator[Entry]:
    """Read JSON or JSON Lines. People use both suffixes for both forms, so the start of the file decides."""
    first_line, _, rest = next(_texts(path, data), "").lstrip().partition("\n")
    first_line = first_line.rstrip()
    if data.format == "jsonl":
        as_lines = first_line != "{" and not first_line.startswith("[")
    else:
        as_lines = first_line.startswith("{") and first_line.endswith("}") and bool(rest.strip())
    records = _line_records(path, data) if as_lines else _document_records(path, data)
    return read_records(path, records, data, "line")


def _line_records(path: Path, data: ReadOptions) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(path, data), 1):
        if not line:
            continue
        if line.count("[") + line.count("{") > DEEPEST and _depth(line) > DEEPEST:
            raise InputError(f"{path}, line {number}: nested over {DEEPEST} deep. Flatten the record.")
        try:
            record = _decode(line)
            if _SURROGATE.search(line):
                json.dumps(record, ensure_ascii=False).encode()  # raises for half of a surrogate pair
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
    for bracket in re.findall(r"[\[\]{}]", STRINGS.sub("", line)):
        level += 1 if bracket in "[{" else -1
        deepest = max(deepest, level)
    return deepest


def _document_records(path: Path, data: ReadOptions) -> Iterator[tuple[int, Any]]:
    """Stream the objects in a list at the top or under a key. A top object without such a list is a record itself."""
    builder: Any = None
    list_keys: set[str] = set()
    depth = record_depth = record_line = record_offset = 0  # a record's depth is 0 while none is being built
    for line, offset, prefix, event, value in json_events(path, _texts(path, data)):
        depth += event.startswith("start_") - event.startswith("end_")
        if depth > DEEPEST:
            raise InputError(f"{path}, line {line}: nested over {DEEPEST} deep. Flatten the record.")

        # ijson's prefix is `item` for an element of a list at the top, and `KEY.item` for one under a key.
        is_element = (depth <= 3 and prefix == "item") or (depth == 3 and prefix.endswith(".item"))
        if record_depth <= 1 and event == "start_map" and (depth == 1 or is_element):
            builder, record_depth, record_line, record_offset = ijson.ObjectBuilder(), depth, line, offset
            if is_element:
                list_keys.add(list_key := prefix.removesuffix(".item"))
            if len(list_keys) > 1 and not data.subset:
                names = " and ".join(sorted(list_keys))
                raise InputError(f"{path} has the lists {names}. Choose one with {data.option('subset')}.")
        elif record_depth <= 1 and prefix == "item" and event != "end_map":
            yield line, value  # not a record, which the caller reports
        if not record_depth:
            continue

        if offset - record_offset > LONGEST_RECORD:
            raise _too_long(path, record_line)
        builder.event(event, value)
        if depth < record_depth:
            if record_depth == 1:
                yield from ((record_line, row) for row in _columns_to_rows(builder.value))
            elif not data.subset or list_key in (data.subset, "item"):
                yield record_line, builder.value
            record_depth = 0
    if data.subset and list_keys and not list_keys & {data.subset, "item"}:
        hint = suggest(data.subset, list_keys, f"There are {', '.join(sorted(list_keys))}.")
        raise InputError(f"{data.option('subset')}: {path} has no list {data.subset}. {hint}")


def _columns_to_rows(top: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the rows of a table that is stored column by column, as pandas does. Any other object is one row."""
    columns = {name: dict(enumerate(cells)) if isinstance(cells, list) else cells for name, cells in top.items()}
    indices = [list(cells) if isinstance(cells, dict) else [] for cells in columns.values()]
    columns_agree = indices and indices[0] and all(index == indices[0] for index in indices)
    if not columns_agree or not all(str(row).isdigit() for row in indices[0]):
        return [top]
    return [{name: cells[row] for name, cells in columns.items()} for row in indices[0]]


def _texts(path: Path, data: ReadOptions) -> Iterator[str]:
    with open_bytes(path) as file:
        yield from decoded(file, str(path), data)


def json_events(path: Path, texts: Iterable[str]) -> Iterator[tuple[int, int, str, str, Any]]:
    """Parse a text that comes in parts. Yield the parser's events as (line, bytes read, prefix, event, value)."""
    events = ijson.sendable_list()
    parser = ijson.parse_coro(events, multiple_values=True)
    line, offset, last_event_offset = 1, 0, 0
    try:
        for text in texts:
            for part in _PARTS.findall(text.encode()):
                if _LONE_SURROGATE.search(part):
                    raise UnicodeError
                parser.send(part)
                offset += len(part)
                yield from ((line, offset, prefix, event, value) for prefix, event, value in events)
                if events or part.isspace():
                    last_event_offset = offset
                if offset - last_event_offset > LONGEST_RECORD:
                    raise _too_long(path, line)
                events.clear()
                line += part.count(b"\n")
        if offset:
            parser.close()
    except UnicodeError:
        raise InputError(f"{path}, line {line}: not valid JSON (half of a surrogate pair). Mend it.") from None
    except (ijson.JSONError, ValueError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InputError(f"{path}, line {line}: not valid JSON ({gist(Exception(reason))}). Mend it.") from None


def _too_long(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: a record of over {LONGEST_RECORD:,} bytes. Give a list with a record for each pair."
    )
