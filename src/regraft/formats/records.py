"""Records with named fields, which may be nested: JSON, Parquet and Hugging Face data sets."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.formats.columns import SAMPLE_ROWS, Columns, Header
from regraft.formats.entry import DEEPEST, Entry


def read_records(path: Path, records: Iterable[tuple[int, Any]], data: ReadOptions, unit: str) -> Iterator[Entry]:
    """Turn (line or row, record) pairs into entries. A record that already is an `Entry` is passed on."""
    flat_records = (
        (line, record if isinstance(record, Entry) else flatten(record, f"{path}, {unit} {line}"))
        for line, record in records
    )
    head = list(islice(flat_records, SAMPLE_ROWS))
    if sample := [record for _, record in head if not isinstance(record, Entry)]:
        columns = choose_columns(path, sample, data, unit)
    elif head:
        raise InputError(f"{path}: none of its first {unit}s is a record. Check {data.option('format')}.")
    for line, record in chain(head, flat_records):
        yield record if isinstance(record, Entry) else columns.entry(line, record)


def choose_columns(path: Path, sample: Sequence[dict[str, Any]], data: ReadOptions, unit: str) -> Columns:
    names = {name: name for record in sample for name in record}
    # A nested record that is null in one row is no column of its own.
    nested_names = {name.rpartition(".")[0] for name in names}
    return Columns(Header(path, {name: name for name in names if name not in nested_names}, sample), data, unit)


def flatten(record: Any, place: str, prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """Flatten nested records into one whose fields have dotted names, such as `translation.en`."""
    if not isinstance(record, dict):
        raise InputError(f'{place}: not a record. Write each pair as {{"source": ..., "target": ...}}.')
    if depth > DEEPEST:
        raise InputError(f"{place}: nested over {DEEPEST} deep. Flatten the record.")
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= flatten(value, place, f"{prefix}{name}.", depth + 1)
        else:
            flat[f"{prefix}{name}"] = value
    return flat
