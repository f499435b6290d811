"""Keeps the links to a file's own headings working. A heading's id is made of its words, which translating changes."""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it.utils import EnvType

from regraft.documents.markdown_inline import inline_tokens

LINK = re.compile(r"""(?:\]\(<?|\]:[ \t]{0,9}<?|\b(?:href|to)=["'])(?:\./)?([\w.-]{0,200})#([\w%-]++)""")
EXPLICIT_ID = re.compile(r"(?:[{ ]|\{:)#[^\s{}#]++[^{}#]*+\}\Z")


class Heading(NamedTuple):
    content: str
    end: int
    """The place in the file where its content ends."""


class Anchors:
    """Is told a file's headings in their order, and writes the ids that they must keep."""

    def __init__(self, path: Path, text: str, env: EnvType) -> None:
        self._env = env
        self._linked = {unquote(link[2]) for link in LINK.finditer(text) if link[1] in ("", path.name, path.stem)}
        self._linked_ids: dict[Heading, list[str]] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._has_explicit_ids = False

    def add(self, heading: Heading) -> None:
        if EXPLICIT_ID.search(heading.content):
            self._has_explicit_ids |= not heading.content.endswith("*/}")
            return
        ids = set()
        for separator, slug in self._slugs(heading.content).items():
            earlier = self._counts[separator, slug]
            self._counts[separator, slug] += 1
            ids.add(f"{slug}{separator}{earlier}" if earlier else slug)
        self._linked_ids[heading] = sorted(ids & self._linked)

    def after(self, heading: Heading, translated: str, end: int) -> str:
        """Return what to write at `end`, after the words of a heading whose content is now `translated`."""
        ids = self._linked_ids.get(heading)
        if not ids or self._slugs(translated) == self._slugs(heading.content):
            return ""
        # Every site takes an anchor in HTML, but `{#id}` only with an extension.
        if self._has_explicit_ids and len(ids) == 1 and end == heading.end:
            return f" {{#{ids[0]}}}"
        return "".join(f'<a id="{each}"></a>' for each in ids)

    def _slugs(self, content: str) -> dict[str, str]:
        """Return the id on GitHub and in Docusaurus, and that in MkDocs, by the sign before a repeat's number."""
        shown = ("text", "text_special", "code_inline")
        words = "".join(token.content for token in inline_tokens(content, self._env) if token.type in shown).lower()
        kept = (char for char in words if char in " -_" or unicodedata.category(char)[0] in "LMN")
        in_ascii = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode()
        return {
            "-": "".join(kept).replace(" ", "-"),
            "_": re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", in_ascii).strip()),
        }
