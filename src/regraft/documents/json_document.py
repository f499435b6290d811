"""The gaps of a JSON catalogue, and what is written into each: a translation, nothing, or the source."""

import json
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from regraft.config.read_options import ReadOptions
from regraft.documents.document import Document
from regraft.documents.json_icu import IcuText
from regraft.documents.json_tree import JsonTree, Node
from regraft.realtext.translation import Translation

IN_NOTES = "in notes"


class Gap(NamedTuple):
    source: str
    """What the source catalogue has under this key, or under `other` for a plural form that it lacks."""
    text: IcuText


class JsonDocument(Document):
    """A tree with the keys of the output, and what is to become of each of its texts."""

    def __init__(self, tree: JsonTree, data: ReadOptions) -> None:
        super().__init__(tree.path, data)
        self.tree = tree
        self.locale: Node | None = None
        """Where the catalogue states its language."""
        self.gaps: dict[Node, Gap] = {}
        self.kept: dict[Node, str] = {}
        """The texts that stay as they are, each with the reason."""
        self.notes: dict[Node, Node | None] = {}
        self.required: set[Node] = set()
        """The nodes without which their parent would be wrong, such as the items of a list."""

    def _count(self) -> None:
        """Set `messages` and `skipped`, once `gaps` and `kept` are complete."""
        self.skipped.update(self.kept.values())
        for gap in self.gaps.values():
            self.messages += gap.text.messages
            self.skipped.update(gap.text.shortfalls)

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        """A text is withheld whole if one of its messages is. An empty value then stays, and any other is left out."""
        values, withheld, remaining = {}, set(), iter(translations)
        for node, gap in self.gaps.items():
            texts = [part.text for part in islice(remaining, len(gap.text.messages)) if part]
            if len(texts) == len(gap.text.messages):
                if (text := gap.text.joined(texts)) != node.text:
                    values[node] = self.tree.quoted(text)
            elif node.text or node not in self.tree:
                withheld.add(node)
                values[node] = self._withheld_source(gap.source)
        for node in reversed([*self.tree.root.walk()]):
            contents = [child for child in node.children if child not in self.notes]
            if contents and withheld.issuperset(contents):
                withheld.add(node)
        return self.tree.written(values, omitted=withheld - self.required)

    def _withheld_source(self, source: str) -> str:
        """Write the source for a gap that cannot stay open. See `is_withheld_source`."""
        if " " in source:
            return self.tree.quoted(source)
        first = f"\\u{ord(source[0]):04x}" if source[0].isascii() else json.dumps(source[0])[1:-1]
        return f'"{first}{self.tree.quoted(source[1:])[1:]}'


def is_withheld_source(node: Node) -> bool:
    """Tell whether a required text that equals its source stands for a gap.

    A single word such as `April` is often its own translation. So a withheld one is marked, in a way that no parser
    sees: its first letter is written as an escape.
    """
    return " " in node.token or node.token.startswith('"\\u')
