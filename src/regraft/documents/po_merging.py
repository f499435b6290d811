"""Brings the messages of a catalogue or template into an earlier output, whose own text stays as it is."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regraft.documents.text_file import TextFile
from regraft.formats.po import PoMessage
from regraft.realtext.edits import Edit, spliced

Key = tuple[str | None, str]
"""A message's context and its `msgid`."""


class Block(NamedTuple):
    """A message with its comments, and where they stand in their file."""

    entry: PoMessage
    start: int
    end: int
    lines: list[str]


def key_of(entry: PoMessage) -> Key:
    return entry.texts.get("msgctxt"), entry.texts.get("msgid", "")


def blocks_of(file: TextFile, entries: Iterable[PoMessage]) -> Iterator[Block]:
    end = 0
    for entry in entries:
        if not entry.broken:
            start, end = end, max(entry.spans.values()).end
            text = file.text[start:end].lstrip()
            yield Block(entry, end - len(text), end, [line.rstrip("\r") for line in text.split(file.line_end[-1])])


def merged_text(output: TextFile, own: Iterable[Block], given: Iterable[Block]) -> str:
    """Return the text of `output` with each of the `given` messages. A new one follows its neighbour in the input."""
    twins = {key_of(block.entry): block for block in sorted(own, key=lambda block: not block.entry.obsolete)}
    line_end, edits = output.line_end, []
    previous = twins.get((None, ""))  # the header
    for block in given:
        if block.entry.is_header or block.entry.obsolete:
            continue
        if twin := twins.get(key_of(block.entry)):
            previous = previous if twin.entry.obsolete else twin
            if lines := _updated(twin, block):
                edits.append(Edit(twin.start, twin.end, line_end.join(lines)))
        elif previous:
            edits.append(Edit(previous.end, previous.end, line_end.join(["", "", *block.lines])))
        else:
            edits.append(Edit(0, 0, line_end.join([*block.lines, "", ""])))
    return spliced(output.text, edits)


def _updated(twin: Block, given: Block) -> list[str] | None:
    """Return the lines that replace a message of the output, or None if it stays."""
    lines = [re.sub(r"^#~(\|)|^#~ ?", lambda match: "#|" if match[1] else "", line) for line in twin.lines]
    is_translated = any(twin.entry.translations)
    is_same = twin.entry.texts.get("msgid_plural") == given.entry.texts.get("msgid_plural")
    if is_same and (is_translated or not any(given.entry.translations)):
        return lines if twin.entry.obsolete else None
    notes = [line for line in lines if re.match(r"#(\s|$)", line) and line not in given.lines]
    # The translation of a message whose plural has changed stays as a comment.
    old = [f"# {line}" for line in lines if is_translated and not line.startswith("#")]
    return [*notes, *old, *given.lines]
