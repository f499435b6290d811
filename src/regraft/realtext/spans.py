"""Finds the parts of a text that a translation must keep exactly: placeholders, tags, addresses, paths and code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PRINTF = r"[-+#0']*+(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh|ll|[hlLqjzt](?=[diouxXfeg]))?[A-Za-z@]"
_ADDRESS_END = r"""[^\s<>"“”‘’«»'`.,;:!?()\[\]，。]"""
DEEPEST_CHOICE = 8
"""ICU plurals and selects may be nested this deep. Real messages have three levels at most."""
PATTERNS = {
    "code": (
        r"(?::[\w:-]{1,30}:)?(?<!`)(?P<fence>`{1,3})[^`\n].{0,500}?(?<!`)(?P=fence)(?!`)_{0,2}",
        r"<(?P<element>code|kbd|samp|tt|script|style)\b[^<>]*>(?s:.{0,2000}?)</(?P=element)>",
        r"<!--(?s:.{0,2000}?)-->",
    ),
    "tag": (
        r"</?(?:[A-Za-z][\w:.-]*+|\d+)(?:\s(?:\"[^\"]{0,2000}\"|[^<>]){0,2000}+)?/?>",
        r"\{/\w+\}",
    ),
    "placeholder": (
        r"\{\{\{?[^{}]*\}\}\}?|\{%.{0,500}?%\}",
        r"[$%#]?\{(?:[^{}]|\{[^{}]*\}){0,200}+\}",  # Python, ICU, Java, Ruby, Fluent and the shell
        r"%%|%#@\w+@|%[A-Z][A-Z_\d]+%",
        rf"%(?:\([^()\s]+\)|\d+\$){_PRINTF}",
        rf"(?<!\d)%{_PRINTF}|%{_PRINTF}(?![A-Za-z])",  # but not the one in 50%off
        r"(?<!\d)%L?\d+",  # Qt
        r"\$t\([^()]*\)|(?<!\w)\$[A-Za-z_]\w*\$?",
        r"\[X\d+X\]",  # Weblate
        r"&(?:[A-Za-z]\w{1,30}|#\d+|#x[\dA-Fa-f]+);|[{}]",
    ),
    "address": (
        rf"\b(?:[a-z][a-z\d+]{{1,15}}://|www\.|mailto:)(?:[^\s<>\"“”«»`()，。]*(?:\([^\s()]*\)|{_ADDRESS_END}))+",
        r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+",
    ),
    "path": (
        rf"(?:\b[A-Za-z]:\\|\\\\)(?:[^\\\s<>\"]+(?: [^\\\s<>\":]+){{0,2}}\\)*(?:[^\s<>\"]*{_ADDRESS_END})?",
        r"(?<![\w/.<>)}])(?:~|\.{1,2})?/[\w.-]*[A-Za-z](?:[\w./-]*[\w/])?",
        r"(?<![\w./\\-])(?=[\w./\\-]*\w\w\.[a-z])[\w./\\-]+\.[a-z][a-z\d]{1,4}\b(?:/[\w./-]*\w)?",  # a file or host
        r"\\[nrt]",
    ),
    "name": (
        r"(?<![\w.])[\w.]*?[A-Za-z\d]_+[A-Za-z\d](?:[\w.]*\w)?(?:\(\))?|\b__\w+__(?:\(\))?",
        r"(?<![\w.])[\w.]+\(\)",
        r"(?<![\w-])--[a-z][\w-]*",
    ),
}
"""The patterns of each kind of span. Where two start at one place, the earlier one wins."""
_SPAN = re.compile(
    "|".join(f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in PATTERNS.items()),
    re.ASCII,  # in a script without spaces, a name ends where the script starts
)
CHOICE_HEAD = re.compile(r"\{\s*(?P<argument>\w+)\s*,\s*(?P<kind>plural|selectordinal|select)\s*,")
_UNNUMBERED = re.compile(rf"%{_PRINTF}|\{{(?:[:!][^{{}}]*)?\}}")
_DEEPEST_BRACES = 40
"""The search for a closing brace gives up here, so that many open ones do not each scan the whole text."""


class Span(NamedTuple):
    start: int
    end: int
    text: str
    kind: str
    """A key of PATTERNS, or `choice` for an ICU plural or select, whose bodies are text again."""


def find_spans(text: str) -> list[Span]:
    """Return the protected spans of a text in order. They do not overlap."""
    spans, position = [], 0
    while match := _SPAN.search(text, position):
        start, position, kind = match.start(), match.end(), str(match.lastgroup)
        if CHOICE_HEAD.match(text, start) and (end := _closing_brace(text, start)):
            position, kind = end, "choice"
        spans.append(Span(start, position, text[start:position], kind))
    return spans


def choice_bodies(choice: str) -> Iterator[tuple[int, int]]:
    """Yield where each body of an ICU plural or select starts and ends, without its braces."""
    position = 1
    while (start := choice.find("{", position)) > 0 and (position := _closing_brace(choice, start)):
        yield start + 1, position - 1


def is_plural(choice: str) -> bool:
    """Tell whether `#` stands for a number in the bodies of this ICU choice."""
    return bool((match := CHOICE_HEAD.match(choice)) and match["kind"] != "select")


def is_unnumbered(placeholder: str) -> bool:
    """Tell whether a placeholder takes its value by its position, as `%s` and `{}` do."""
    return bool(_UNNUMBERED.fullmatch(placeholder))


def _closing_brace(text: str, start: int) -> int:
    """Return the position after the brace that closes the one at `start`, or 0 if there is none."""
    depth = 0
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
        if depth > _DEEPEST_BRACES:
            break
    return 0
