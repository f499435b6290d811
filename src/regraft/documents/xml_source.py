"""Edits XML where it stands, since writing a parsed tree would change its quotes, entities and empty tags."""

import re
from collections.abc import Iterable, Iterator, Mapping

from regraft.formats.text import CHUNK
from regraft.formats.xml_units import Element
from regraft.realtext.edits import Edit

ATTRIBUTE = re.compile(rb"""(?<!\s)\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
START_TAG = re.compile(rb"<[^\s/>]+(?:%b)*(?P<close>\s*(?P<empty>/?)>)" % ATTRIBUTE.pattern)
ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
FORBIDDEN = re.compile("[\0-\10\13\14\16-\37\ufffe\uffff]")


class XmlSource:
    """Like the parser's elements, the edits made here count bytes of UTF-8."""

    def __init__(self, text: str) -> None:
        self._bytes = text.encode()

    def chunks(self) -> Iterator[bytes]:
        return (self._bytes[start : start + CHUNK] for start in range(0, len(self._bytes), CHUNK))

    def edited(self, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
        """Return the whole text, or that from `start` to `end`, after edits within it."""
        parts = []
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            parts += [self._bytes[start : edit.start].decode(), edit.text]
            start = edit.end
        return "".join(parts) + self._bytes[start:end].decode()

    def markup(self, element: Element, part: str = "whole", edits: Iterable[Edit] = ()) -> str:
        """Return an element's `start` tag, its `content`, its `end` tag or the `whole` of it, after edits within."""
        start, end = element.start, self._end(element)
        first, last = self._start_tag(element).end(), element.content_end
        spans = {"start": (start, first), "content": (first, last), "end": (last, end), "whole": (start, end)}
        return self.edited(edits, *spans[part])

    def set_attributes(self, element: Element, values: Mapping[str, str]) -> Iterator[Edit]:
        close = self._start_tag(element).start("close")
        old = {match[1].decode(): match for match in ATTRIBUTE.finditer(self._bytes, element.start, close)}
        for name, value in values.items():
            yield Edit(*old[name].span(2), _quoted(value)) if name in old else Edit(close, close, _written(name, value))

    def set_content(self, element: Element, content: str) -> Edit:
        tag = self._start_tag(element)
        if tag["empty"]:
            return Edit(*tag.span("close"), f">{content}</{element.tag}>")
        return Edit(tag.end(), element.content_end, content)

    def replace(self, element: Element, markup: str) -> Edit:
        return Edit(element.start, self._end(element), markup)

    def insert(self, sibling: Element, markup: str, after: bool = True) -> Edit:
        """Put an element beside another, and on a line of its own if that one is."""
        line_start = re.search(rb"(\r?\n[ \t]*)?\Z", self._bytes[max(0, sibling.start - 500) : sibling.start])
        indent, end = line_start[0].decode() if line_start else "", self._end(sibling)
        return Edit(end, end, indent + markup) if after else Edit(sibling.start, sibling.start, markup + indent)

    def add_after(self, sibling: Element, name: str, attributes: Mapping[str, str], content: str) -> Edit:
        """Add an element with its sibling's prefix."""
        tag = sibling.tag.removesuffix(sibling.name) + name
        written = "".join(_written(*attribute) for attribute in attributes.items())
        return self.insert(sibling, f"<{tag}{written}>{content}</{tag}>")

    def _start_tag(self, element: Element) -> re.Match[bytes]:
        tag = START_TAG.match(self._bytes, element.start)
        assert tag, "the parser has accepted this tag"
        return tag

    def _end(self, element: Element) -> int:
        tag = self._start_tag(element)
        return tag.end() if tag["empty"] else self._bytes.index(b">", element.content_end) + 1


def escaped(text: str, control: str) -> str:
    """Write text as XML. A character that XML forbids becomes `control`, formatted with its code point."""
    return FORBIDDEN.sub(lambda match: control.format(ord(match[0])), text.translate(ESCAPES))


def _written(name: str, value: str) -> str:
    return f" {name}={_quoted(value)}"


def _quoted(value: str) -> str:
    return '"' + escaped(value, "").replace('"', "&quot;") + '"'
