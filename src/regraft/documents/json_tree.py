"""Reads a JSON file as a tree, and writes the changed tree with every other byte as it was."""

import json
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.documents.text_file import TextFile
from regraft.formats.entry import DEEPEST
from regraft.formats.json_files import STRINGS, json_events

TOKEN = re.compile(rf"(?<![\s,:])([\s,:]*+)({STRINGS.pattern}|[\[\]{{}}]|[^\s,\]}}]+)")
"""What stands before a token, and the token. The parser has one event for each."""
CLOSING = {"{": "}", "[": "]"}


@dataclass(eq=False)
class Node:
    """A member of an object, or an item of a list, whose key is then its index."""

    key: str
    line: int
    text: str | None = None
    """The value, if it is a string."""
    token: str = ""
    """The value as it is written, or the bracket that opens it."""
    children: list["Node"] = field(default_factory=list)

    def child(self, key: str) -> "Node | None":
        return self.members().get(key)

    def members(self) -> dict[str, "Node"]:
        """Of a key that is repeated, parsers take the last value."""
        return {node.key: node for node in self.children}

    def walk(self) -> Iterator["Node"]:
        yield self
        for node in self.children:
            yield from node.walk()

    def texts(self) -> Iterator["Node"]:
        return (node for node in self.walk() if node.text is not None)

    def paths(self, prefix: str = "") -> Iterator[tuple["Node", str]]:
        """Yield each node below this one, with its keys joined by dots."""
        for node in self.children:
            yield node, prefix + node.key
            yield from node.paths(f"{prefix}{node.key}.")


@dataclass
class Spelling:
    """How a node stands in its file."""

    separator: str = ""
    """The comma before the node, with its spaces. A first child has none."""
    key: str = ""
    colon: str = ""
    opening: str = ""
    """The spaces after the opening bracket."""
    closing: str = ""


class JsonTree:
    """Nodes may be added to the tree, also those of another one. They are written in this file's style."""

    def __init__(self, path: Path, data: ReadOptions) -> None:
        self.path, self._file = path, TextFile(path, data)
        text = self._file.text
        self._escapes = text.isascii() and bool(re.search(r"\\u(?!00[0-7])\w{4}", text))
        self._spellings: dict[Node, Spelling] = {}
        self.root = self._parse() if text.strip() else Node("", 1)
        # New nodes are written as the first member is. A file on one line has no indent.
        self._line_end, self._colon, opening = self._file.line_end, ": ", self._file.line_end + "  "
        if self.root.children:
            self._colon, opening = self._spellings[self.root.children[0]].colon, self._spellings[self.root].opening
        self._comma = ", " if self._colon.endswith(" ") else ","
        self._indent = opening.rpartition(self._line_end)[2] if self._line_end in opening else None

    def __contains__(self, node: Node) -> bool:
        """Tell whether the node was read from this file."""
        return node in self._spellings

    def quoted(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=self._escapes)

    def rename(self, node: Node, key: str) -> None:
        node.key, self._spellings[node].key = key, self.quoted(key)

    def written(self, values: Mapping[Node, str], omitted: Container[Node]) -> bytes:
        """Return the file's bytes. `values` has the JSON for each node whose value changes."""

        def value(node: Node, depth: int) -> str:
            if node in values:
                return values[node]
            if node.token not in CLOSING:
                return node.token if node in self or node.text is None else self.quoted(node.text)
            children = [child for child in node.children if child not in omitted]
            spelling = self._spellings.get(node, Spelling())
            opening, closing = spelling.opening, spelling.closing
            if children and not any(child in self for child in node.children):
                opening, closing = self._margin(depth + 1), self._margin(depth)
            comma = f",{opening[opening.rfind(self._line_end) :]}" if self._line_end in opening else self._comma
            parts = [node.token]
            for index, child in enumerate(children):
                own = self._spellings.get(child) or Spelling(key=self.quoted(child.key), colon=self._colon)
                parts.append(own.separator or comma if index else opening)
                parts += [own.key + own.colon if node.token == "{" else "", value(child, depth + 1)]
            return "".join([*parts, closing, CLOSING[node.token]])

        text = self._file.text
        start = len(text) - len(text.lstrip())
        return self._file.encoded(text[:start] + value(self.root, 0) + text[start + len(text.strip()) :])

    def _margin(self, depth: int) -> str:
        return "" if self._indent is None else self._line_end + self._indent * depth

    def _parse(self) -> Node:
        tokens, top = TOKEN.finditer(self._file.text), Node("", 1)
        stack, key, key_token, before_key = [top], "", "", ""
        events = json_events(self.path, [self._file.text + " "])  # a number has no event until something follows it
        for (line, _, _, event, value), match in zip(events, tokens, strict=False):
            parent, (before, token) = stack[-1], match.groups()
            if parent is top and (event != "start_map" or top.children):
                raise InputError(
                    f'{self.path}, line {line}: a catalogue is one object, such as {{"key": "text"}}. Give one.'
                )
            if event == "map_key":
                key, key_token, before_key = value, token, before
            elif event.startswith("end_"):
                self._spellings[stack.pop()].closing = before
            else:
                is_member = parent.token == "{"
                node = Node(key if is_member else str(len(parent.children)), line, token=token)
                node.text = value if event == "string" else None
                spelling = Spelling(before_key, key_token, before) if is_member else Spelling(before)
                if parent is not top and not parent.children:
                    self._spellings[parent].opening, spelling.separator = spelling.separator, ""
                self._spellings[node] = spelling
                parent.children.append(node)
                if token in CLOSING:
                    stack.append(node)
                if len(stack) > DEEPEST:
                    raise InputError(f"{self.path}, line {line}: nested over {DEEPEST} deep. Flatten the catalogue.")
        return top.children[0]
