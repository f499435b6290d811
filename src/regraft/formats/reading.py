"""Reads a set in any format, together with the files that have a line for each of its pairs."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from itertools import islice
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.file_formats import FORMATS
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import Entry
from regraft.formats.text import read_lines

NOT_RECORDS = {"above the header", "repeated header"}
"""An entry that is skipped for one of these reasons has no line in a file of weights or references."""
SAMPLE_ENTRIES = 1000
MIN_KEYS = 5
KEY = re.compile(r"[A-Za-z][a-zA-Z\d-]*[._][\w.-]*\w|[a-z]+[A-Z][a-z]\w*", re.ASCII)

log = logging.getLogger(__name__)


def read_set(data: ReadOptions, files: Mapping[str, Path]) -> Iterator[Entry]:
    """Stream a set's entries. `files` has its files by role, as `locate.locate_set` gives them."""
    module, function = FORMATS[str(data.format)].reader.split(".")
    reader: Callable[..., Iterator[Entry]] = getattr(import_module(f"{__package__}.{module}"), function)
    paths = [files[role] for role in ("pairs", "source", "target") if role in files]
    entries = reader(*paths, data) if paths else reader(files, data)  # a project has any number of files
    entries = _warning_of_unreviewed(entries, data)
    for role, path in files.items():
        if role in ("weight", "word_weights") or role.startswith("reference"):
            entries = _with_parallel_file(entries, role, path, data)
    return entries


def _warning_of_unreviewed(entries: Iterator[Entry], data: ReadOptions) -> Iterator[Entry]:
    """Pass the entries on, and warn if most of the first ones are dropped as unreviewed."""
    pairs = unreviewed = 0
    for entry in islice(entries, SAMPLE_ENTRIES):
        pairs += not entry.skipped and entry.source != entry.target
        unreviewed += entry.skipped in ("fuzzy", "unreviewed")
        yield entry
    if unreviewed > pairs:
        key = data.option("keep_unreviewed")
        log.warning("%s: most translations are marked for review, and are dropped. %s=true reads them.", data.path, key)
    yield from entries


def sample_key(texts: Sequence[str]) -> str | None:
    """Return one of the texts if most are a program's keys for its messages, such as `cart.empty_notice`."""
    keys = [text for text in texts if KEY.fullmatch(text)]
    return keys[0] if len(texts) >= MIN_KEYS and 2 * len(keys) > len(texts) else None


def _with_parallel_file(entries: Iterator[Entry], role: str, path: Path, data: ReadOptions) -> Iterator[Entry]:
    """Add line n of a file of weights or references to record n, whether that record is skipped or not."""
    lines, record_count, paired = read_lines(path, data), 0, 0
    for entry in entries:
        if entry.skipped in NOT_RECORDS:
            yield entry
            continue
        record_count += 1
        if (line := next(lines, None)) is not None:
            paired += 1
            if role.startswith("reference"):
                yield entry._replace(references=[*entry.references, line])
            else:
                yield entry._replace(**{role: line})  # type: ignore[arg-type]
    # Blank lines after the last record do not count.
    line_count = max((number for number, line in enumerate(lines, paired + 1) if line), default=paired)
    if line_count != record_count:
        raise InputError(
            f"{path} has {line_count:,} lines, and {data.key} has {record_count:,} pairs. Give a line for each pair."
        )
