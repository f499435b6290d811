"""Finds the messages whose source has changed: `msgmerge` has made them fuzzy, and left the old text's translation."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from zlib import crc32

from rapidfuzz.fuzz import ratio

from regraft.config.read_options import ReadOptions
from regraft.formats.po import PoMessage, parse_po
from regraft.realtext.memory import Memory
from regraft.realtext.translation import Approved

LEAST_RATIO = 60
"""`msgmerge` takes a source whose characters are this alike, in percent."""


def unedited(fuzzy: Sequence[PoMessage], memory: Memory) -> Iterator[PoMessage]:
    """Yield the fuzzy messages that still hold another source's translation, and that regraft has not had yet.

    With `msgmerge --previous` a message names that source, and only another translation in the memory shows an edit.
    Without, its text must be the translation of a similar source in the memory.
    """
    new = [entry for entry in fuzzy if not any(comment.startswith(_mark(entry)) for comment in entry.comments)]
    previous = [previous_of(entry) for entry in new]
    sources = memory.sources_of(
        {each.translations[0].strip() for each, old in zip(new, previous, strict=True) if not old}
    )
    for entry, old in zip(new, previous, strict=True):
        text = entry.translations[0].strip()
        if old:
            approved = memory.translations_of(old.source) | memory.translations_of(entry.texts.get("msgid_plural", ""))
            if not approved or text in approved:
                yield entry
        else:
            others, source = sources.get(text, set()), entry.texts["msgid"].strip()
            if source not in others and any(ratio(other, source) >= LEAST_RATIO for other in others):
                yield entry


def previous_of(entry: PoMessage) -> Approved | None:
    """Return the old source of a message, with the translation that it has."""
    lines = [comment[2:] for comment in entry.comments if comment.startswith("#|")]
    ending = 'msgstr[0] ""' if any("msgid_plural" in line.split()[:1] for line in lines) else 'msgstr ""'
    found = [*parse_po(Path(), [*lines, ending], replace(ReadOptions(), skip_bad_rows=True))] if lines else []
    if len(found) != 1 or not found[0].texts.get("msgid"):
        return None
    return Approved(found[0].texts["msgid"].strip(), entry.translations[0].strip())


def comments_for(entry: PoMessage) -> list[str]:
    """Keep the old translation in sight. The comment also tells a later run that the message has been done."""
    texts = [*filter(None, entry.translations)] or [""]
    return [f"{_mark(entry)} {json.dumps(text, ensure_ascii=False)}" for text in texts]


def _mark(entry: PoMessage) -> str:
    """It has a checksum of the source, so that a message that changes once more is translated once more."""
    source = entry.texts["msgid"] + entry.texts.get("msgid_plural", "")
    return f"# regraft: old translation ({crc32(source.encode()):08x}):"
