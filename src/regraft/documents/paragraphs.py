"""Translates plain prose whose paragraphs are wrapped over several lines, and wraps the translations likewise."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from regraft.config.read_options import ReadOptions
from regraft.documents.document import Document, Message
from regraft.documents.text_file import TextFile
from regraft.formats.columns import LETTER
from regraft.realtext.edits import Edit
from regraft.realtext.translation import Translation

LINE = re.compile(
    r"(?P<margin>[^\S\r\n]*(?:>[ >]*)?)"
    r"(?P<bullet>(?:[-*•+]|\(?(?:\d{1,3}|[a-z])[.)])[ \t]+)?"
    r"(?P<text>[^\r\n]*)(?:\r{0,3}\n|\r|$)"
)
FULL_LINE = 0.6
"""A line is taken for wrapped if, with the next word, it has more than this share of the file's width."""
UNSPACED = r"\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
"""A line that is wrapped between two of these Thai, Lao, Chinese or Japanese characters has no space there."""


@dataclass
class Paragraph:
    line: int
    start: int
    end: int
    lines: list[str]
    column: int
    """The column at which its first line starts."""
    margin: str
    """What stands before each later line."""

    @property
    def text(self) -> str:
        return re.sub(rf"(?<=[{UNSPACED}])\n(?=[{UNSPACED}])", "", "\n".join(self.lines)).replace("\n", " ")


class Paragraphs(Document):
    """A paragraph ends at a line without letters, after a short line, and before an item of a list."""

    def __init__(self, path: Path, data: ReadOptions) -> None:
        super().__init__(path, data)
        self._file = TextFile(path, data)
        lines = list(LINE.finditer(self._file.text))
        lengths = sorted(len(line[0].rstrip()) for line in lines if LETTER.search(line["text"]))
        # A few lines, such as those with an address, are longer than the text is wrapped.
        self._width = lengths[len(lengths) * 9 // 10] if lengths else 0
        self._paragraphs: list[Paragraph] = []
        last_length = 0
        for number, line in enumerate(lines, 1):
            if not LETTER.search(text := line["text"].rstrip()):
                last_length = 0
                continue
            start, column = line.start("text"), line.start("text") - line.start()
            is_wrapped = last_length and last_length + len(text.split()[0]) > self._width * FULL_LINE
            if is_wrapped and not line["bullet"]:
                last = self._paragraphs[-1]
                last.lines.append(text)
                last.end, last.margin = start + len(text), line["margin"]
            else:
                margin = line["margin"].ljust(column)
                self._paragraphs.append(Paragraph(number, start, start + len(text), [text], column, margin))
            last_length = column + len(text)
        self.messages = [Message(paragraph.line, paragraph.text) for paragraph in self._paragraphs]

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        is_wrapped = any(len(paragraph.lines) > 1 for paragraph in self._paragraphs)
        return self._file.edited(
            Edit(paragraph.start, paragraph.end, self._wrapped(new.text, paragraph) if is_wrapped else new.text)
            for paragraph, new in zip(self._paragraphs, translations, strict=True)
            if new and new.text != paragraph.text
        )

    def _wrapped(self, text: str, paragraph: Paragraph) -> str:
        lines = textwrap.wrap(
            text,
            max(self._width, paragraph.column + 20),
            initial_indent=" " * paragraph.column,
            subsequent_indent=paragraph.margin,
            expand_tabs=False,
            replace_whitespace=False,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return self._file.line_end.join(lines)[paragraph.column :]
