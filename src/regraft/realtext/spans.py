"""Finds the parts of a text that a translation must keep exactly: placeholders, tags, addresses, paths and code."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from regraft.realtext.syntax import DOLLARS, MESSAGE_FORMAT, NO_PRINTF, PLAIN, PRINTF, Syntax

_DIRECTIVE = r"(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:(?:hh|ll|[hlLqjzt](?=[diouxXfeg]))?[A-Za-z@]|<PRI\w{1,20}>)"
_PRINTF = rf"[-+#0']*+{_DIRECTIVE}"
_ADDRESS_END = r"""[^\s<>"“”‘’«»'`.,;:!?()\[\]，。]"""
_RANGE = r"\[[\d*]{1,9}, ?[\d*]{1,9}\]"
DEEPEST_CHOICE = 8
"""ICU plurals and selects may be nested this deep. Real messages have three levels at most."""
PAIRS = (
    (r"(?<![`\w:])`(?![`\s])", r"[^`<>]{1,500}?", r"\s<[^`<>]{1,500}>`__?"),
    (r":(?:ref|doc|term|download):`", r"[^`<>]{1,500}?", r"\s<[^`<>]{1,500}>`"),
    (r"(?<![\w\]\\!])\[", r"[^\[\]]{1,500}", r"\]\([^\s()]{1,500}\)"),
    (r"(?<![\w*\\])\*\*(?=[^\s*])", r"[^*]{1,500}(?<!\s)", r"\*\*(?![\w*])"),
    (r"(?<![\w*\\/.])\*(?=[^\s*.,])", r"[^*]{1,500}(?<!\s)", r"\*(?![\w*])"),
)
"""The links and the emphasis of reStructuredText and Markdown: what opens each, its text, and what closes it."""
PATTERNS = {
    "pair": tuple(map("".join, PAIRS)),
    "code": (
        r"(?::[\w:-]{1,30}:)?(?<!`)(?P<fence>`{1,3})[^`\n].{0,500}?(?<!`)(?P=fence)(?!`)_{0,2}",
        r"<(?P<element>code|kbd|samp|tt|script|style)\b[^<>]*>(?s:.{0,2000}?)</(?P=element)>",
        r"<!--(?s:.{0,2000}?)-->",
        r"(?<![\w|])\|\w(?:[\w -]{0,60}\w)?\|_{0,2}(?![\w|])|\[(?:#?[\w-]{0,60}|\*)\]_",  # reStructuredText
    ),
    "break": (
        rf"\|(?:\{{\d{{1,9}}\}}| ?{_RANGE})?",  # between the plural forms of vue-i18n and Laravel
        rf"\A(?:\{{\d{{1,9}}\}}|{_RANGE})(?=[^|]{{0,2000}}\|(?:\{{\d| ?\[))",
        r"(?<![^\n]) {0,12}--?[A-Za-z]\S{0,60}(?: \S{1,60}){0,4}(?=  )",  # the options in a program's help
        r"\\[nt]|::\Z",
    ),
    "tag": (
        r"</?(?:[A-Za-z][\w:.-]*+|\d+)(?:\s(?:\"[^\"]{0,2000}\"|[^<>]){0,2000}+)?/?>",
        r"\{/\w+\}",
    ),
    "placeholder": (
        r"\{\{\{?[^{}]*\}\}\}?|\{%.{0,500}?%\}",
        r"[$%#]?\{(?:[^{}]|\{[^{}]*\}){0,200}+\}",  # Python, ICU, Java, Ruby, Fluent and the shell
        r"%%|%#@\w+@|%[A-Z][A-Z_\d]+%",
        rf"%(?:\([^()\s]+\)|\d+\$|<(?!PRI)\w+>){_PRINTF}",
        r"\$t\([^()]*\)|\$[A-Za-z]\w{0,60}\$|(?<!\w)\$[A-Za-z_]\w*",
        r"\$1(?![\w]|[.,]\d| [a-z]{1,2}illion)",
        r"(?<![\w:/]):[A-Za-z_]\w*",  # Laravel
        r"(?<!\w)@(?:\.\w{1,30})?:(?:\w(?:[\w.-]{0,200}\w)?|\([\w.-]{1,200}\)|\{[^{}]{1,200}\})",  # vue-i18n
        r"\\\((?:[^()]|\([^()]{0,200}\)){1,200}+\)",  # Swift
        r"\[X\d+X\]",  # Weblate
        r"&(?:[A-Za-z]\w{1,30}|#\d+|#x[\dA-Fa-f]+);|&&|\\u[\dA-Fa-f]{4}|[{}]",
    ),
    "address": (
        rf"\b(?:[a-z][a-z\d+]{{1,15}}://|www\.|mailto:)(?:[^\s<>\"“”«»`()，。]*(?:\([^\s()]*\)|{_ADDRESS_END}))+",
        r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+",
    ),
    "path": (
        rf"(?:\b[A-Za-z]:\\|\\\\)(?:[^\\\s<>\"]+(?: [^\\\s<>\":]+){{0,2}}\\)*(?:[^\s<>\"]*{_ADDRESS_END})?",
        r"(?<![\w/.<>)}])(?:~|\.{1,2})?/[\w.-]*[A-Za-z](?:[\w./-]*[\w/])?",
        r"(?<![\w./\\-])(?=[\w./\\-]*\w\w\.[a-z])[\w./\\-]+\.[a-z][a-z\d]{1,4}\b(?:/[\w./-]*\w)?",  # a file or host
        r"\\r",
    ),
    "name": (
        r"(?<![\w.])[\w.]*?[A-Za-z\d]_+[A-Za-z\d](?:[\w.]*\w)?(?:\(\))?|\b__\w+__(?:\(\))?",
        r"(?<![\w.])[\w.]+\(\)",
        r"(?<![\w-])--[a-z][\w-]*",
        r"(?<![\w-])[A-Za-z\d][A-Za-z\d-]{0,60}__?(?!\w)",  # a reference in reStructuredText
        r"\b[\dA-Fa-f]{8}(?:-[\dA-Fa-f]{4}){3}-[\dA-Fa-f]{12}\b",
        r"\b(?:[A-Za-z]++\d++[A-Za-z]|\d++[A-Za-z]++\d\d*+[A-Za-z]|[A-Za-z]++\d{3})[A-Za-z\d]*+",  # but not MP3 or 5pm
        r"\b(?=\d*+[a-f])(?=[a-f]*+\d)[\da-f]{7,}+\b",  # a hash
        r"\b(?=[\w/.-]{0,8}(?:yy|YY))[dDmMyY]{1,4}(?:[/.-][dDmMyY]{1,4}){1,2}\b",  # a date's pattern
        r"\b(?:(?:Ctrl|Alt|Shift|Cmd|Meta)\+){1,4}\w+",
    ),
}
"""The patterns of each kind of span. Where two start at one place, the earlier one wins."""
SYNTAX_KINDS = ("placeholder", "tag", "choice", "code", "opening", "closing")
"""A translation that adds a span of another kind, such as a name or a symbol, breaks nothing."""
GUESSED_PRINTF = rf"(?<!\d)%{_PRINTF}|%{_PRINTF}(?![A-Za-z])|(?<!\d)%L?\d+"
"""It leaves out the one in 50%off, and takes in Qt's `%1`."""
OF_SYNTAX = {
    PRINTF: rf"%%|%(?:\([^()]{{1,200}}\)|\d+\$)?[-+#0' ]*+{_DIRECTIVE}",
    DOLLARS: r"\$[$1-9]",
    MESSAGE_FORMAT: r"(?<!')'[{}][^']{0,200}'",
}
"""The placeholders that only this syntax has."""
CHOICE_HEAD = re.compile(r"\{\s*(?P<argument>\w+)\s*,\s*(?P<kind>plural|selectordinal|select)\s*,")
_WIKI_CHOICE = re.compile(r"\{\{(?i:plural|gender):[^{}|]{0,20}\|[^{}]*\}\}")
_PAIRS = [re.compile(f"({opening}){text}({closing})", re.ASCII) for opening, text, closing in PAIRS]
_UNNUMBERED = re.compile(rf"% ?{_PRINTF}|\{{(?:[:!][^{{}}]*)?\}}")
_DEEPEST_BRACES = 40
"""The search for a closing brace gives up here, so that many open ones do not each scan the whole text."""


class Span(NamedTuple):
    start: int
    end: int
    text: str
    kind: str
    """A key of PATTERNS, but a pair is an `opening` and a `closing` span. No sentence runs across a `break`.

    A plural or select is a `choice`, whose bodies are text again.
    """


def find_spans(text: str, syntax: Syntax = PLAIN) -> list[Span]:
    """Return the protected spans of a text in order. They do not overlap."""
    if "$1" in text and re.search(r"\$1(?![\w.,]).{0,500}\$2(?![\w]|[.,]\d)|\$2 .{0,500}\$1\b", text):
        syntax |= {DOLLARS}
    return [*_spans_between(0, len(text), text, _pattern_for(syntax))]


@cache
def _pattern_for(syntax: Syntax) -> re.Pattern[str]:
    guessed = () if NO_PRINTF in syntax else (GUESSED_PRINTF,)
    own = [pattern for name, pattern in OF_SYNTAX.items() if name in syntax]
    patterns = PATTERNS | {"placeholder": (*PATTERNS["placeholder"], *own, *guessed)}
    by_kind = (f"(?P<{kind}>{'|'.join(alternatives)})" for kind, alternatives in patterns.items())
    return re.compile("|".join(by_kind), re.ASCII)  # in a script without spaces, a name ends where the script starts


def _spans_between(position: int, limit: int, text: str, pattern: re.Pattern[str]) -> Iterator[Span]:
    while match := pattern.search(text, position, limit):
        start, position, kind = match.start(), match.end(), str(match.lastgroup)
        if kind == "pair":
            pair = next(filter(None, (each.match(text, start, limit) for each in _PAIRS)))
            yield Span(*pair.span(1), pair[1], "opening")
            yield from _spans_between(pair.end(1), pair.start(2), text, pattern)
            yield Span(*pair.span(2), pair[2], "closing")
            continue
        if CHOICE_HEAD.match(text, start) and start < (end := _closing_brace(text, start)) <= limit:
            position, kind = end, "choice"
        elif _WIKI_CHOICE.fullmatch(match[0]):
            kind = "choice"
        yield Span(start, position, text[start:position], kind)


def choice_bodies(choice: str) -> Iterator[tuple[int, int]]:
    """Yield where each body of a plural or select starts and ends, without the syntax around it."""
    if _WIKI_CHOICE.fullmatch(choice):
        yield from (body.span(1) for body in re.finditer(r"\|(?:\d+=)?([^|}]*)", choice))
        return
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
