"""Holds a text file whole, so that parts of it can be replaced while all other bytes stay."""

import codecs
import io
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.config.datasets import DataSet
from regraft.formats.text import BOM, decoded

LARGEST_DOCUMENT = 100_000_000
"""The most bytes in a file that is translated."""
BYTE_ORDER_MARKS = {
    BOM.encode(encoding): encoding for encoding in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
}
WRITES_A_MARK = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}


class Edit(NamedTuple):
    """Replaces the characters from `start` to `end`. Where the two are equal, it inserts."""

    start: int
    end: int
    text: str


class TextFile:
    """`text` has the file's own line ends, and no byte-order mark. Such a mark overrules `data.encoding`."""

    def __init__(self, path: Path, data: DataSet) -> None:
        self.path, content = path, read_document(path)
        self._mark = next((mark for mark in BYTE_ORDER_MARKS if content.startswith(mark)), b"")
        named = data.encoding or "UTF-8"
        self.encoding = BYTE_ORDER_MARKS.get(self._mark) or WRITES_A_MARK.get(codecs.lookup(named).name, named)
        body = io.BytesIO(content[len(self._mark) :])
        self.text = "".join(decoded(body, str(path), replace(data, encoding=self.encoding)))
        first_end = re.search(r"\r{0,3}\n", self.text) or re.search("\r", self.text)
        self.line_end = first_end[0] if first_end else "\n"

    def edited(self, edits: Iterable[Edit], errors: str = "strict") -> bytes:
        """Return the file's bytes after edits that do not overlap. `errors` is as for `str.encode`."""
        return self.encoded(spliced(self.text, edits), errors)

    def encoded(self, text: str, errors: str = "strict") -> bytes:
        """Return a text in the file's encoding, after the file's byte-order mark if it has one."""
        try:
            return self._mark + text.encode(self.encoding, errors)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.path} is in {self.encoding}, which cannot hold the {error.object[error.start]!r} of a "
                "translation. Save the file as UTF-8."
            ) from None


def spliced(text: str, edits: Iterable[Edit]) -> str:
    parts, position = [], 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join(parts) + text[position:]


def read_document(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(LARGEST_DOCUMENT + 1)
    if len(content) > LARGEST_DOCUMENT:
        raise InputError(f"{path} has over {LARGEST_DOCUMENT:,} bytes. Divide it.")
    return content
