"""Translates the prose of a Markdown or MDX file. All else stays as it is."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path

from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token
from markdown_it.utils import EnvType

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.documents.document import Document, Message
from regraft.documents.markdown_blocks import blocks
from regraft.documents.markdown_front_matter import FRONT_MATTER, Value, as_yaml, prose_values
from regraft.documents.markdown_headings import Anchors, Heading
from regraft.documents.markdown_inline import inline_tokens
from regraft.documents.markdown_jsx import TAG_START, UnclosedBrace
from regraft.documents.markdown_passages import Passage, passages
from regraft.documents.markdown_writing import as_markdown
from regraft.documents.text_file import TextFile
from regraft.formats.columns import LETTER
from regraft.realtext.edits import Edit
from regraft.realtext.translation import Translation

HTML_MARKUP = re.compile(r"<!--.*?(?:-->|\Z)|<[^<>]*>", re.DOTALL)
HTML_TO_KEEP = re.compile(r"""\A *+<[?!](?!--)|translate=["']?no|class=["'][\w -]{0,200}(?:notranslate|mermaid)""")
OBJECT_LABEL = re.compile(r"\]\[(\w++\.[\w.]++)\]")
"""The label in a link such as `[a room][package.Room]`, which mkdocstrings defines when the site is built."""
LONGEST_BLOCK = 20_000
"""The most characters in a paragraph, a heading or a cell."""


class Markdown(Document):
    def __init__(self, path: Path, data: ReadOptions) -> None:
        super().__init__(path, data)
        self._file = TextFile(path, data)
        text = self._file.text
        self._line_starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]
        self._prose: list[Value | Passage] = []
        if front_matter := FRONT_MATTER.match(text):
            self._prose += prose_values(front_matter[0])
            text = re.sub(r"[^\r\n]", " ", front_matter[0]) + text[front_matter.end() :]
        tokens, env = self._parse(text)
        self._anchors = Anchors(path, text, env)
        self._headings: dict[int, Heading] = {}
        """Each heading by the start of its last passage."""
        self._prose += self._read(text, tokens, env)
        self.messages = [Message(bisect_right(self._line_starts, each.start), each.text) for each in self._prose]

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        return self._file.edited(
            Edit(prose.start, prose.end, self._written(prose, new.text))
            for prose, new in zip(self._prose, translations, strict=True)
            if new and new.text != prose.text
        )

    def _written(self, prose: Value | Passage, translation: str) -> str:
        if isinstance(prose, Value):
            return as_yaml(translation)
        written = as_markdown(prose, translation)
        if heading := self._headings.get(prose.start):
            written += self._anchors.after(heading, written, prose.end)
        return written

    def _parse(self, text: str) -> tuple[list[Token], EnvType]:
        try:
            tokens, env = blocks(text, is_mdx=self.path.suffix.lower() == ".mdx")
        except UnclosedBrace as brace:
            place = f"{self.path}, line {brace.line}"
            raise InputError(f"{place}: a {{ is never closed. Close it, or write \\{{ if it is text.") from None
        for label in OBJECT_LABEL.findall(text):
            env.setdefault("references", {}).setdefault(normalizeReference(label), {"href": "", "title": ""})
        return tokens, env

    def _read(self, text: str, tokens: list[Token], env: EnvType) -> Iterator[Passage]:
        cursor = 0
        for index, token in enumerate(tokens):
            if token.type not in ("inline", "html_block", "marker") or not token.map:
                continue
            if token.type == "html_block" and _must_stay(token.content, env):
                if LETTER.search(HTML_MARKUP.sub("", token.content)):
                    self.skipped["in a block of HTML"] += 1
                continue
            if token.type == "inline" and len(token.content) > LONGEST_BLOCK:
                place = f"{self.path}, line {token.map[0] + 1}"
                raise InputError(f"{place}: over {LONGEST_BLOCK:,} characters. Divide the paragraph.")
            # The parser gives the lines of a block without their margins, and a cell without the escapes of its bars.
            block = _place_of(tokens[index - 1]) if token.type == "inline" else token.type
            content = token.content.replace("|", r"\|") if block in ("th", "td") else token.content
            lines = [line.lstrip(" \t") for line in content.rstrip("\n").split("\n")]
            cursor, offsets = max(cursor, self._line_starts[token.map[0]]), list[int]()
            for line in lines:
                start = text.index(line, cursor)
                cursor = start + len(line)
                offsets += range(start, cursor + 1)
            found = [] if block == "marker" else list(passages("\n".join(lines), offsets, text, block, env))
            if block in ("heading", "underlined_heading"):
                self._anchors.add(heading := Heading(content, cursor))
                self._headings |= {passage.start: heading for passage in found[-1:]}
            yield from found


def _place_of(opening: Token) -> str:
    """Name the kind of block that a token opens."""
    is_underlined = opening.type == "heading_open" and not opening.markup.startswith("#")
    return "underlined_heading" if is_underlined else opening.type.removesuffix("_open")


def _must_stay(html: str, env: EnvType) -> bool:
    """Tell whether a block of HTML is too long, is marked as no prose, ends inside code, or has a broken tag."""
    lower = html.lower()
    pairs = [("<!--", "-->"), *((f"<{name}", f"</{name}") for name in ("pre", "script", "style", "textarea", "svg"))]
    is_cut_off = any(lower.count(opening) > lower.count(closing) for opening, closing in pairs)
    if len(html) > LONGEST_BLOCK or is_cut_off or HTML_TO_KEEP.search(html):
        return True
    return any(token.type == "text" and TAG_START.search(token.content) for token in inline_tokens(html, env))
