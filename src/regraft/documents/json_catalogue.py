"""Translates a catalogue in JSON: flat or nested as for i18next, Chrome's `messages.json`, or Flutter's ARB."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError
from regraft.base.languages import fit, language_of
from regraft.config.datasets import DataSet
from regraft.documents.document import Count, Message
from regraft.documents.json_catalogue_plurals import CATEGORIES, plural_categories, with_all_plural_forms
from regraft.documents.text_file import Edit, TextFile
from regraft.formats.entry import DEEPEST
from regraft.formats.json_files import STRINGS, json_events
from regraft.realtext.translation import Translation

PLURAL_KEY = re.compile(rf"(?P<stem>(?:.*_)?)(?P<category>{'|'.join(CATEGORIES)})")
COUNT = re.compile(r"\{\{\s*count\b[^{}]*\}\}|%?\{count\}")
MESSAGE_FIELDS = ("message", "defaultMessage")
"""Chrome and FormatJS give each message an object, whose other fields are notes."""


@dataclass
class Node:
    """A value, and where it stands in the file. An object or a list has `children`."""

    key: str = ""
    key_start: int = 0
    text: str | None = None
    line: int = 0
    start: int = 0
    end: int = 0
    children: list["Node"] = field(default_factory=list)


class JsonCatalogue:
    def __init__(self, path: Path, data: DataSet) -> None:
        self._file, self._data = TextFile(path, data), data
        self._escapes = self._file.text.isascii() and bool(re.search(r"\\u(?!00[0-7])\w{4}", self._file.text))
        self.messages: list[Message] = []
        self.skipped: Counter[str] = Counter()
        self._places: list[tuple[Node, str]] = []
        """For each message, its node, and the key under which it is added before that node, if it is a new form."""
        self._edits: list[Edit] = []

        root = _parse(path, self._file.text)
        groups = [node.key for node in root.children if node.children]
        if all(
            language and any(fit(key, language) for key in groups) for language in (data.source_lang, data.target_lang)
        ):
            raise InputError(f"{path} holds several languages. Give a file with just the {data.source_lang} texts.")
        top = {node.key: node for node in root.children}
        if locale := top.get("@@locale") or ("translations" in top and top.get("locale")):  # Flutter's, or Angular's
            root.children.remove(locale)
            if data.source_lang and language_of(locale.text or "") and not fit(str(locale.text), data.source_lang):
                raise InputError(f"{path} is for {locale.text}. Give the catalogue for {data.source_lang}.")
            if locale.text is not None and data.target_lang:
                tag = data.target_lang.replace("-", "_") if locale.key == "@@locale" else data.target_lang
                self._edits.append(Edit(locale.start, locale.end, json.dumps(tag)))
        entries = list(_entries(root))
        fields = [
            [node for node in entry.children if node.key in MESSAGE_FIELDS and node.text is not None]
            for entry in entries
        ]
        if all(fields):
            for node, *_ in fields:
                self._add(node, node.text)
        elif any(node.text == "" and " " in node.key for node in _texts(root)):
            # The keys are the source texts, and the values their translations.
            for node in _texts(root):
                if node.text:
                    self.skipped["already translated"] += 1
                else:
                    self._add(node, node.key)
        else:
            self._add_all(root)

    def filled(self, translations: Sequence[Translation]) -> bytes:
        edits = list(self._edits)
        for (node, new_key), translation in zip(self._places, translations, strict=True):
            text = with_all_plural_forms(translation.text, self._data.target_lang)
            if new_key:
                edits.append(Edit(node.key_start, node.key_start, self._member_like(node, new_key, text)))
            elif text != node.text:
                edits.append(Edit(node.start, node.end, json.dumps(text, ensure_ascii=self._escapes)))
        return self._file.edited(edits)

    def _add(self, node: Node, text: str | None, new_key: str = "", counted: Count | None = None) -> None:
        if text:
            self.messages.append(Message(node.line, text, counted))
            self._places.append((node, new_key))
        else:
            self.skipped["empty"] += 1

    def _add_all(self, parent: Node) -> None:
        plurals: dict[str, dict[str, Node]] = defaultdict(dict)
        for node in _entries(parent):
            if node.text is not None and (key := PLURAL_KEY.fullmatch(node.key)):
                plurals[key["stem"]][key["category"]] = node
        handled = {key for stem, forms in plurals.items() for key in self._fit_plural(stem, forms)}
        for node in _entries(parent):
            if node.text is None:
                self._add_all(node)
            elif node.key not in handled:
                self._add(node, node.text)

    def _fit_plural(self, stem: str, forms: dict[str, Node]) -> list[str]:
        """Give an i18next plural the forms of the target language. Return the keys that need no more work."""
        is_ordinal, other = stem.endswith("_ordinal_"), forms.get("other")
        source, target = (
            plural_categories(tag, is_ordinal) for tag in (self._data.source_lang, self._data.target_lang)
        )
        has_all_forms = bool(stem) and len(source) > 1 and set(forms) | {"zero"} == {*source, "zero"}
        if not other or not other.text or not target or not (has_all_forms or COUNT.search(other.text)):
            return []
        # A model can choose between several plural forms only if it sees a number.
        numbers = {category: number for category, number in target.items() if number not in (None, 1)}
        counters = COUNT.findall(other.text)
        shows_number = len(numbers) > 1 and len(counters) == 1 and not re.search(r"\d", other.text)
        for category in target:
            if category not in forms or category == "other":
                number = numbers.get(category) if shows_number else None
                counted = None if number is None else Count(counters[0], number)
                self._add(other, other.text, "" if category == "other" else stem + category, counted)
        # i18next uses the form for zero in every language.
        unused = [node for category, node in forms.items() if category not in (*target, "zero")]
        text = self._file.text
        for node in unused:
            if node.start < other.start:
                self._edits.append(Edit(node.key_start, text.index('"', node.end), ""))
            else:
                self._edits.append(Edit(text.rindex(",", 0, node.key_start), node.end, ""))
            self.skipped["in a plural form that the language lacks"] += 1
        return [node.key for node in (other, *unused)]

    def _member_like(self, node: Node, key: str, value: str) -> str:
        """Write a key and a value that go before a node, with that node's spacing."""
        text = self._file.text
        colon = text[text.rindex('"', 0, node.start) + 1 : node.start]
        before = text[max(0, node.key_start - 1000) : node.key_start]
        key, value = (json.dumps(part, ensure_ascii=self._escapes) for part in (key, value))
        return f"{key}{colon}{value},{before[len(before.rstrip()) :]}"


def _entries(parent: Node) -> Iterator[Node]:
    """Yield the children that are not notes, as ARB's `@title` is."""
    return (node for node in parent.children if not node.key.startswith("@") and node.key != "$schema")


def _texts(parent: Node) -> Iterator[Node]:
    for node in _entries(parent):
        yield from _texts(node) if node.text is None else [node]


def _parse(path: Path, text: str) -> Node:
    """Build the tree of a file's texts. The parser's nth key or text is the nth string in the file."""
    strings: Any = STRINGS.finditer(text)
    stack, node = [Node()], Node()
    for line, _, _, event, value in json_events(path, [text]):
        if len(stack) == 1 and (event != "start_map" or stack[0].children):
            raise InputError(f'{path}, line {line}: a catalogue is one object, such as {{"key": "text"}}. Give one.')
        if event == "map_key":
            node = Node(value, next(strings).start())
        elif event.startswith("end_"):
            stack.pop()
        else:
            stack[-1].children.append(node)
            if event == "string":
                node.text, node.line, (node.start, node.end) = value, line, next(strings).span()
            elif event.startswith("start_"):
                stack.append(node)
            if len(stack) > DEEPEST:
                raise InputError(f"{path}, line {line}: nested over {DEEPEST} deep. Flatten the catalogue.")
            node = Node()
    return stack[0].children[0] if stack[0].children else Node()
