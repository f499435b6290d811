"""Translates the prose of a Markdown file: paragraphs, headings and the cells of tables. All else stays as it is."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path

from markdown_it.utils import EnvType

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.documents.document import Document, Message
from regraft.documents.markdown_inline import PARSER, Passage, passages
from regraft.documents.text_file import TextFile
from regraft.formats.columns import LETTER
from regraft.realtext.edits import Edit
from regraft.realtext.translation import Translation

FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*[\r\n]+[\w\"'#{\[].*?[\r\n](?:\1|\.\.\.)[ \t]*(?=[\r\n]|\Z)", re.DOTALL)
HTML_MARKUP = re.compile(r"<!--.*?(?:-->|\Z)|<[^<>]*>", re.DOTALL)
LONGEST_BLOCK = 20_000
"""The most characters in a paragraph, a heading or a cell."""


class Markdown(Document):
    def __init__(self, path: Path, data: ReadOptions) -> None:
        super().__init__(path, data)
        self._file = TextFile(path, data)
        text = self._file.text
        self._line_starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]
        if front_matter := FRONT_MATTER.match(text):
            text = re.sub(r"[^\r\n]", " ", front_matter[0]) + text[front_matter.end() :]
        self._passages = list(self._read(text))
        self.messages = [Message(bisect_right(self._line_starts, each.start), each.text) for each in self._passages]

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        return self._file.edited(
            Edit(passage.start, passage.end, passage.as_markdown(new.text))
            for passage, new in zip(self._passages, translations, strict=True)
            if new and new.text != passage.text
        )

    def _read(self, text: str) -> Iterator[Passage]:
        definitions: EnvType = {}
        tokens, cursor = PARSER.parse(text, definitions), 0
        for index, token in enumerate(tokens):
            if token.type == "html_block" and LETTER.search(HTML_MARKUP.sub("", token.content)):
                self.skipped["in a block of HTML"] += 1
            if token.type != "inline" or not token.map:
                continue
            if len(token.content) > LONGEST_BLOCK:
                place = f"{self.path}, line {token.map[0] + 1}"
                raise InputError(f"{place}: over {LONGEST_BLOCK:,} characters. Divide the paragraph.")
            # The parser gives the lines of a block without their margins, and a cell without the escapes of its bars.
            block = tokens[index - 1].type.removesuffix("_open")
            content = token.content.replace("|", r"\|") if block in ("th", "td") else token.content
            lines = [line.lstrip(" \t") for line in content.split("\n")]
            cursor, offsets = max(cursor, self._line_starts[token.map[0]]), list[int]()
            for line in lines:
                start = text.index(line, cursor)
                cursor = start + len(line)
                offsets += range(start, cursor + 1)
            yield from passages("\n".join(lines), offsets, text, block, definitions)
