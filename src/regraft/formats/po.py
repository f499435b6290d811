"""Gettext catalogues."""

import gettext
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polib

from regraft.base.errors import InputError
from regraft.base.languages import fit
from regraft.config.data_schema import is_encoding
from regraft.config.datasets import DataSet
from regraft.formats.entry import LONGEST_RECORD, Entry
from regraft.formats.text import CHUNK, open_bytes, read_lines

BATCH_LINES = 5000
CLOSED_STRING = re.compile(r"""^[^"]*"(?:[^\\]|\\.)*"$""")
"""polib would take a line without its last quote, and lose a letter."""

log = logging.getLogger(__name__)


def read_po(path: Path, data: DataSet) -> Iterator[Entry]:
    """Read the messages. If the catalogue translates into the source language, the sides are swapped."""
    lines = read_lines(path, replace(data, encoding=data.encoding or _charset(path)))
    batches = ((line_offset, _parse(path, line_offset, text)) for line_offset, text in _batches(path, lines))
    first_batch = next(batches)
    header = first_batch[1].metadata
    language = header.get("Language", "")
    singular_form = _singular_form(header.get("Plural-Forms", ""))
    fits_source, fits_target = (fit(language, wanted) for wanted in data.languages)
    if language and not fits_source and not fits_target:
        log.warning("%s says that its language is %s. It is read as %s.", path, language, data.target_lang)
    for line_offset, catalogue in chain([first_batch], batches):
        for message in catalogue:
            for form, text in sorted(message.msgstr_plural.items()) or [(singular_form, message.msgstr)]:
                original = (message.msgid if form == singular_form else message.msgid_plural).strip()
                translation = text.strip()
                pair = (translation, original) if fits_source > fits_target else (original, translation)
                yield Entry(line_offset + max(1, message.linenum), *pair, _reason_to_skip(message, translation))


def _reason_to_skip(message: Any, translation: str) -> str:
    if message.obsolete:
        return "obsolete"
    if message.fuzzy:
        return "fuzzy"
    return "" if translation else "untranslated"


def _charset(path: Path) -> str | None:
    with open_bytes(path) as file:
        stated = re.search(rb'Content-Type:[^"]*charset=\s*([\w.-]+)', file.read(CHUNK))
    return stated[1].decode() if stated and is_encoding(stated[1].decode()) else None


def _singular_form(plural_forms: str) -> int:
    """Return the index of the plural form that a count of 1 takes. In Arabic it is the second."""
    rule = re.search(r"plural\s*=([^;]+)", plural_forms)
    try:
        return int(gettext.c2py(rule[1])(1)) if rule else 0
    except (ValueError, ZeroDivisionError):
        return 0


def _batches(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield (lines before the batch, text) for batches of whole messages, as polib holds all it parses in memory."""
    batch: list[str] = []
    line_offset = 0
    message_line, message_size, seen_msgstr = 1, 0, False
    for number, line in enumerate(lines, 1):
        keyword = line.removeprefix("#~").lstrip()
        if seen_msgstr and keyword.startswith(("#", "msgctxt", "msgid")):
            message_line, message_size, seen_msgstr = number, 0, False
            if len(batch) >= BATCH_LINES:
                yield line_offset, "\n".join(batch)
                line_offset, batch = number - 1, []
        message_size += len(line) + 1
        if message_size > LONGEST_RECORD:
            raise InputError(
                f"{path}, line {message_line}: a message of over {LONGEST_RECORD:,} characters. Divide it."
            )
        if keyword.startswith(("msg", '"')) and not CLOSED_STRING.search(keyword):
            raise InputError(f"{path}, line {number}: not valid PO: a quote is missing. Mend it; msgfmt --check helps.")
        seen_msgstr |= keyword.startswith("msgstr")
        batch.append(line)
    yield line_offset, "\n".join(batch)


def _parse(path: Path, line_offset: int, text: str) -> Any:
    # Given as text, polib would split it at U+2028 too, or take it for the name of a file.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text.replace("\r", "\\r"))
        file.flush()
        try:
            return polib.pofile(file.name, encoding="utf-8")
        except OSError as error:
            line = re.search(r"\(line (\d+)\)(.*)", str(error))
            place, reason = (f", line {line_offset + int(line[1])}", line[2]) if line else ("", "")
            raise InputError(f"{path}{place}: not valid PO{reason}. Mend it; msgfmt --check helps.") from None
