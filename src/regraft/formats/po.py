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
STRING = re.compile(r"""^[^"]*"(?:[^\\]|\\.)*"$""")
"""polib would take a line without its last quote, and lose a letter."""

log = logging.getLogger(__name__)


def read_po(path: Path, data: DataSet) -> Iterator[Entry]:
    """The messages, turned round if the catalogue is in the source language."""
    lines = read_lines(path, replace(data, encoding=data.encoding or _charset(path)))
    batches = ((before, _parse(path, before, text)) for before, text in _batches(path, lines))
    first = next(batches)
    language, singular = first[1].metadata.get("Language", ""), _singular(first[1].metadata.get("Plural-Forms", ""))
    fits_source, fits_target = (fit(language, wanted) for wanted in data.languages)
    if language and not fits_source and not fits_target:
        log.warning("%s says that its language is %s. It is read as %s.", path, language, data.target_lang)
    for before, catalogue in chain([first], batches):
        for message in catalogue:
            for form, text in sorted(message.msgstr_plural.items()) or [(singular, message.msgstr)]:
                original, text = (message.msgid if form == singular else message.msgid_plural).strip(), text.strip()
                skipped = (
                    "obsolete" if message.obsolete else "fuzzy" if message.fuzzy else "" if text else "untranslated"
                )
                pair = (text, original) if fits_source > fits_target else (original, text)
                yield Entry(before + max(1, message.linenum), *pair, skipped)


def _charset(path: Path) -> str | None:
    with open_bytes(path) as file:
        stated = re.search(rb'Content-Type:[^"]*charset=\s*([\w.-]+)', file.read(CHUNK))
    return stated[1].decode() if stated and is_encoding(stated[1].decode()) else None


def _singular(plural_forms: str) -> int:
    """The form for one thing. In Arabic it is the second."""
    rule = re.search(r"plural\s*=([^;]+)", plural_forms)
    try:
        return int(gettext.c2py(rule[1])(1)) if rule else 0
    except (ValueError, ZeroDivisionError):
        return 0


def _batches(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Runs of whole messages, each after the number of lines before it. polib holds all that it parses."""
    batch: list[str] = []
    before, start, size, translated = 0, 1, 0, False
    for number, line in enumerate(lines, 1):
        keyword = line.removeprefix("#~").lstrip()
        if translated and keyword.startswith(("#", "msgctxt", "msgid")):
            start, size, translated = number, 0, False
            if len(batch) >= BATCH_LINES:
                yield before, "\n".join(batch)
                before, batch = number - 1, []
        if (size := size + len(line) + 1) > LONGEST_RECORD:
            raise InputError(f"{path}, line {start}: a message of over {LONGEST_RECORD:,} characters. Divide it.")
        if keyword.startswith(("msg", '"')) and not STRING.search(keyword):
            raise InputError(f"{path}, line {number}: not valid PO: a quote is missing. Mend it; msgfmt --check helps.")
        translated |= keyword.startswith("msgstr")
        batch.append(line)
    yield before, "\n".join(batch)


def _parse(path: Path, before: int, text: str) -> Any:
    # Given as text, polib would split it at U+2028 too, or take it for the name of a file.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text.replace("\r", "\\r"))
        file.flush()
        try:
            return polib.pofile(file.name, encoding="utf-8")
        except OSError as error:
            line = re.search(r"\(line (\d+)\)(.*)", str(error))
            place, reason = (f", line {before + int(line[1])}", line[2]) if line else ("", "")
            raise InputError(f"{path}{place}: not valid PO{reason}. Mend it; msgfmt --check helps.") from None
