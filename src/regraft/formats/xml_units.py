"""Streams the units of an XML file. It expands no entity, and opens nothing that the file names."""

import codecs
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

from regraft.base.errors import InputError
from regraft.config.data_schema import is_encoding
from regraft.config.read_options import ReadOptions
from regraft.formats.entry import DEEPEST, LONGEST_RECORD
from regraft.formats.text import CHUNK, MARKED_ENCODINGS, encoding_of, open_bytes, read_head

UNDECODABLE = "\uffff"
"""Stands for bytes that are not in the file's encoding. XML forbids it, so that the parser reports their place."""
codecs.register_error("undecodable", lambda error: (UNDECODABLE, error.end))


@dataclass(slots=True, eq=False)
class Element:
    tag: str
    """The name as it is written, perhaps with a prefix."""
    name: str
    attributes: dict[str, str]
    parent: "Element | None"
    content: list["str | Element"]
    """Empty outside the units."""
    line: int
    start: int
    """The offset of the start tag in the file, once that is encoded as UTF-8."""
    content_end: int = 0
    broken: bool = False
    """Marks a unit that is not valid XML, under `data.skip_bad_rows`. It has no content."""

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")

    def inherited(self, *attributes: str) -> str:
        """Return one of these attributes from the element, or else from its nearest ancestor that has one."""
        for attribute in attributes:
            if value := self.attributes.get(attribute):
                return value
        return self.parent.inherited(*attributes) if self.parent else ""

    def children(self, *names: str) -> list["Element"]:
        return [child for child in self.content if isinstance(child, Element) and child.name in names]

    def child(self, name: str) -> "Element | None":
        return next(iter(self.children(name)), None)

    def descendants(self) -> Iterator["Element"]:
        for child in self.content:
            if isinstance(child, Element):
                yield child
                yield from child.descendants()

    def text(self) -> str:
        return "".join(part if isinstance(part, str) else part.text() for part in self.content)


def read_units(path: Path, roots: Collection[str], names: Collection[str], data: ReadOptions) -> Iterator[Element]:
    """Yield each element with one of the `names`, whole and with its ancestors. Nothing else is kept."""
    head = read_head(path)
    encoding = encoding_of(head, declared_encoding(path, head))
    with open_bytes(path) as file:
        texts = codecs.iterdecode(iter(lambda: file.read(CHUNK), b""), encoding, "undecodable")
        yield from UnitParser(path, roots, names, data, encoding).parse(text.encode() for text in texts)


def declared_encoding(path: Path, head: bytes) -> str | None:
    """Return the encoding that an XML file declares: by the width of its first `<`, or else in its first line."""
    if wide := next((name for name in MARKED_ENCODINGS[1:] if head.startswith("<".encode(name))), None):
        return wide
    if not (declared := re.match(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""", head[:1000])):
        return None
    if not is_encoding(encoding := declared[1].decode()):
        raise InputError(f"{path} names the unknown encoding {encoding}. Correct its first line.")
    # .NET declares UTF-16 for any text that it builds in memory. In this file it cannot be true.
    return None if b"\0" in "<".encode(encoding) else encoding


class UnitParser:
    """Parses with expat, which unlike lxml tells where each element stands in the file."""

    def __init__(self, path: Path, roots: Collection[str], names: Collection[str], data: ReadOptions, encoding: str):
        self._path, self._roots, self._names, self._data, self._encoding = path, roots, names, data, encoding
        self._unit_start = re.compile(rf"<(?:[\w.-]+:)?(?:{'|'.join(names)})[\s/>]".encode())
        self._open: list[Element] = []
        self._unit: Element | None = None
        self._finished: list[Element] = []
        self._pending, self._pending_start = b"", 0  # the bytes from the start of the open unit or the unfinished tag
        self._start_parser(line=1)

    def parse(self, chunks: Iterable[bytes]) -> Iterator[Element]:
        """Yield the units of a file that comes as chunks of UTF-8."""
        self._chunks = filter(None, chunks)
        chunk = self._read()
        while True:
            try:
                self._parser.Parse(chunk, not chunk)
            except expat.ExpatError as error:
                chunk = self._skip_broken_unit(error)
                continue
            yield from self._finished
            self._finished.clear()
            if not chunk:
                return
            needed = self._unit.start if self._unit else self._offset + self._parser.CurrentByteIndex
            if needed > self._pending_start:
                self._pending, self._pending_start = self._pending[needed - self._pending_start :], needed
            chunk = self._read()

    def _read(self) -> bytes:
        if len(self._pending) > LONGEST_RECORD:
            line, kind = (self._unit.line, "unit") if self._unit else (self._line, "tag or comment")
            raise InputError(f"{self._path}, line {line}: a {kind} of over {LONGEST_RECORD:,} bytes. Divide it.")
        chunk = next(self._chunks, b"")
        self._pending += chunk
        return chunk

    @property
    def _line(self) -> int:
        return self._lines_before + self._parser.CurrentLineNumber

    def _start_parser(self, line: int) -> None:
        """Start a parser for the pending bytes, inside the elements that are open."""
        parser = self._parser = expat.ParserCreate("utf-8")
        ancestors = "".join(f"<{element.tag}>" for element in self._open).encode()
        parser.Parse(ancestors)
        self._offset, self._lines_before = self._pending_start - len(ancestors), line - 1
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._on_start, self._on_end
        parser.CharacterDataHandler = self._on_text
        parser.EntityDeclHandler, parser.SkippedEntityHandler = self._on_entity_declaration, self._on_unknown_entity

    def _on_start(self, tag: str, attributes: dict[str, str]) -> None:
        name, parent = tag.rpartition(":")[2], self._open[-1] if self._open else None
        element = Element(tag, name, attributes, parent, [], self._line, self._offset + self._parser.CurrentByteIndex)
        self._open.append(element)
        if len(self._open) > DEEPEST:
            raise InputError(f"{self._path}, line {element.line}: nested over {DEEPEST} deep. Flatten the markup.")
        if parent is None:
            if name not in self._roots:
                expected = " or ".join(f"<{root}>" for root in self._roots)
                raise InputError(f"{self._path} starts with <{name}>, and not with {expected}. Check its format.")
        elif self._unit:
            parent.content.append(element)
        elif name in self._names:
            self._unit = element

    def _on_end(self, tag: str) -> None:
        element = self._open.pop()
        element.content_end = self._offset + self._parser.CurrentByteIndex
        if element is self._unit:
            self._finished.append(element)
            self._unit = None

    def _on_text(self, text: str) -> None:
        if self._unit:
            content = self._open[-1].content
            content.append(content.pop() + text if content and isinstance(content[-1], str) else text)  # type: ignore[operator]

    def _on_entity_declaration(self, *_: object) -> None:
        raise InputError(f"{self._path} declares entities, which regraft does not expand. Write their text instead.")

    def _on_unknown_entity(self, name: str, _: object) -> None:
        if self._unit:
            raise expat.ExpatError(f"XML has no &{name};")

    def _skip_broken_unit(self, error: expat.ExpatError) -> bytes:
        """Refuse the file, or start again after the broken unit. Return the bytes to parse next."""
        unit, position = self._unit, self._offset + self._parser.ErrorByteIndex - self._pending_start
        cause = self._cause(error, self._pending[position:])
        problem = f"{self._path}, line {self._line}: not valid XML ({cause}). Mend or export it again"
        if not unit or not unit.parent:
            raise InputError(f"{problem}.")
        if not self._data.skip_bad_rows:
            raise InputError(f"{problem}, or set {self._data.option('skip_bad_rows')}=true to drop such units.")
        start = unit.start - self._pending_start
        boundary = re.compile(b"(?=%b)|</%b\\s*>" % (self._unit_start.pattern, re.escape(unit.tag.encode())))
        while not (resume := boundary.search(self._pending, start + 1)):
            if not self._read():
                raise InputError(f"{problem}.")
        line = unit.line + self._pending.count(b"\n", start, resume.end())
        self._pending, self._pending_start = self._pending[resume.end() :], self._pending_start + resume.end()
        unit.broken, unit.content, self._unit = True, [], None
        self._finished.append(unit)
        del self._open[self._open.index(unit) :]
        self._start_parser(line)
        return self._pending or self._read()

    def _cause(self, error: expat.ExpatError, rest: bytes) -> str:
        if rest.startswith(UNDECODABLE.encode()):
            return f"bytes that are not {self._encoding}; the first line must name the true encoding"
        if re.match(rb"[\0-\10\13\14\16-\37]|&#\w+;", rest):
            return "a control character"
        if entity := re.match(rb"&\w+;", rest):
            return f"XML has no {entity[0].decode()}"
        return str(error).partition(": line")[0] if rest else "it ends too early"
