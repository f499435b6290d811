"""Holds a text file whole, so that parts of it can be replaced while all other bytes stay."""

import io
import re
from collections.abc import Iterable
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import LARGEST_DOCUMENT
from regraft.formats.text import BOM, decoded, encoding_of
from regraft.realtext.edits import Edit, spliced


class TextFile:
    """`text` has the file's own line ends, and no byte-order mark. `declared` is the encoding that the file names."""

    def __init__(self, path: Path, data: ReadOptions | None, declared: str | None = None) -> None:
        self.path, content = path, read_document(path)
        self.encoding = encoding_of(content, (data and data.encoding) or declared)
        mark = BOM.encode(self.encoding, "ignore")
        self._mark = mark if content.startswith(mark) else b""
        self.text = "".join(decoded(io.BytesIO(content), str(path), data, declared))
        first_end = re.search(r"\r{0,3}\n", self.text) or re.search("\r", self.text)
        self.line_end = first_end[0] if first_end else "\n"

    def edited(self, edits: Iterable[Edit]) -> bytes:
        return self.encoded(spliced(self.text, edits))

    def encoded(self, text: str, errors: str = "strict") -> bytes:
        """Return a text in the file's encoding, after its byte-order mark if any. `errors` is as for `str.encode`."""
        try:
            return self._mark + text.encode(self.encoding, errors)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.path} is in {self.encoding}, which cannot hold the {error.object[error.start]!r} of a "
                "translation. Save the file as UTF-8."
            ) from None


def read_document(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(LARGEST_DOCUMENT + 1)
    if len(content) > LARGEST_DOCUMENT:
        raise InputError(f"{path} has over {LARGEST_DOCUMENT:,} bytes. Divide it.")
    return content
