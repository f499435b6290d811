"""Joins the lines over which a message's sentence is wrapped, and wraps its translation again."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

SHORTEST_LINE, LONG_LINE = 20, 50
"""A shorter line is not taken for a full one. After a long one, the sentence may go on with a capital."""
FULL = 0.75
"""A line is full if the next word would bring it to this share of the longest."""

Length = Callable[[str], int]
"""Measures a text as it will be shown, with its spans in place of their marks."""


class Wrap(NamedTuple):
    width: int
    indent: str


def unwrapped(text: str, length: Length) -> tuple[str, dict[int, Wrap]]:
    """Return the text with its sentences whole, and by its index how each joined line was wrapped."""
    first, *lines = text.split("\n")
    width = max(map(length, (first, *lines)))
    joined, wraps, previous = [[first]], {}, first
    for line in lines:
        if _goes_on(previous, line, width, length):
            wraps[len(joined) - 1] = Wrap(width, line.removesuffix(line.lstrip(" ")))
            joined[-1][-1:] = [joined[-1][-1].rstrip(" "), line.lstrip(" ")]
        else:
            joined.append([line])
        previous = line
    return "\n".join(map(" ".join, joined)), wraps


def wrapped(text: str, wraps: Mapping[int, Wrap], length: Length) -> str:
    lines = text.split("\n")
    return "\n".join(_wrap(line, wraps[index], length) if index in wraps else line for index, line in enumerate(lines))


def _goes_on(line: str, following: str, width: int, length: Length) -> bool:
    words, end, taken = following.split(), line.rstrip(" ")[-1:], length(line)
    if not words or not end or end in ".!?:;\r" or taken < SHORTEST_LINE or "  " in following.strip():
        return False
    is_item = bool(re.match(r"\w{1,20}[):]", words[0]))
    is_inside = words[0][0].islower() or (taken >= LONG_LINE and words[0][0] not in "-*•" and end.islower())
    return is_inside and not is_item and taken + 1 + length(words[0]) >= FULL * width


def _wrap(line: str, wrap: Wrap, length: Length) -> str:
    parts, taken = list[str](), 0
    for word in re.findall(r"(?<! ) *+[^ ]+| +$", line):
        if parts and word.strip(" ") and taken + length(word) > wrap.width:
            parts.append("\n")
            word, taken = wrap.indent + word.lstrip(" "), 0
        parts.append(word)
        taken += length(word)
    return "".join(parts)
