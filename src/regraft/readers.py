"""Reads the user's parallel text as pairs."""

import gzip
import logging
import re
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import zip_longest
from pathlib import Path
from typing import Any

import polib

from regraft.errors import InputError
from regraft.pairs import Pair

LONGEST_LINE = 1_000_000
"""In bytes."""
CHUNK = 65536

log = logging.getLogger(__name__)


def read_line_pairs(source: Path, target: Path) -> Iterator[Pair]:
    """Line n of one file with line n of the other. Blank lines past the last pair are ignored."""
    lines, last_text, blanks = [0, 0], [0, 0], 0
    for number, pair in enumerate(zip_longest(read_lines(source), read_lines(target)), 1):
        for side, line in enumerate(pair):
            lines[side] += line is not None
            last_text[side] = number if line else last_text[side]
        if not any(pair):
            blanks += 1
        elif None not in pair:
            yield from [Pair("", "")] * blanks
            yield Pair(*pair)
            blanks = 0
    # One side may end in a blank line where the other has text, but only if the files are equally long.
    if lines[0] != lines[1] and last_text[0] != last_text[1]:
        raise InputError(
            f"{source} has {last_text[0]:,} lines and {target} has {last_text[1]:,}. "
            "Each line of one must translate the same line of the other: mend the files."
        )


def read_po(path: Path, source_lang: str, target_lang: str, skipped: Counter[str]) -> Iterator[Pair]:
    """The translated messages of a gettext catalogue, turned round if the catalogue is in the source language."""
    catalogue = _parse_po(path)
    language = catalogue.metadata.get("Language", "")
    fits_source, fits_target = _fit(language, source_lang), _fit(language, target_lang)
    if language and not fits_source and not fits_target:
        log.warning("%s says that its language is %s. It is read as %s.", path, language, target_lang)
    for entry in catalogue:
        if entry.obsolete or entry.fuzzy:
            skipped["obsolete" if entry.obsolete else "fuzzy"] += 1
            continue
        forms = [text for _, text in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
        originals = [entry.msgid, entry.msgid_plural]
        if len(forms) > len(originals):
            skipped["third or later plural form"] += len(forms) - len(originals)
        for original, translation in zip(originals, forms, strict=False):
            pair = Pair(original.strip(), translation.strip())
            if not pair.target:
                skipped["untranslated"] += 1
            else:
                yield Pair(pair.target, pair.source) if fits_source > fits_target else pair


def _fit(tag: str, wanted: str) -> int:
    """2 for the same tag, 1 for the same language, and 0 for another."""
    ours, theirs = (re.split("[-_@]", text.lower()) for text in (tag, wanted))
    return (ours == theirs) + (ours[0] == theirs[0])


def _parse_po(path: Path) -> polib.POFile:
    # polib takes text or a file's name, and would split text at U+2028 too.
    with open_bytes(path) as file, tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        try:
            return polib.pofile(copy.name)
        except UnicodeError:
            for _ in read_lines(path):  # raises with the number of the line
                pass
            raise InputError(f"{path} is not in the charset that its header names. Mend the header.") from None
        except OSError as error:
            line = re.search(r"\((line \d+)\)(.*)", str(error))
            place, reason = (f", {line[1]}", line[2]) if line else ("", "")
            raise InputError(f"{path}{place}: not valid PO{reason}. Mend it; msgfmt --check helps.") from None


def read_lines(path: Path) -> Iterator[str]:
    with open_bytes(path) as file:
        for lines in line_chunks(file, str(path)):
            yield from lines


def line_chunks(file: Any, name: str) -> Iterator[list[str]]:
    """The lines of a buffered binary file, as many at a time as have arrived, without white space at their ends.

    Only LF ends a line. Taking CR or U+2028 for an end too would shift all later pairs.
    """
    done, rest = 0, b""
    while data := file.read1(CHUNK):
        *lines, rest = (rest + data).split(b"\n")
        if lines:
            yield [_decoded(raw, name, number) for number, raw in enumerate(lines, done + 1)]
            done += len(lines)
        if len(rest) > LONGEST_LINE:
            break
    if not done and b"\r" in rest.strip():
        raise InputError(f"{name}: the lines end in CR alone. Save the file with LF or CRLF line ends.")
    if rest:
        yield [_decoded(rest, name, done + 1)]


def _decoded(raw: bytes, name: str, number: int) -> str:
    if len(raw) > LONGEST_LINE:
        raise InputError(f"{name}, line {number}: over {LONGEST_LINE:,} bytes. Put one sentence on a line.")
    if b"\0" in raw:
        raise InputError(f"{name}, line {number}: has a NUL byte, as UTF-16 does. Save the file as UTF-8.")
    try:
        return raw.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise InputError(f"{name}, line {number}: not UTF-8. Save the file as UTF-8.") from None


@contextmanager
def open_bytes(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Compress or copy it again.") from None
