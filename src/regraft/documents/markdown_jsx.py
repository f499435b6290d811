"""Finds where the JavaScript in an MDX file ends: its tags, its {expressions}, and its imports and exports."""

import re

SCRIPT_PART = re.compile(
    r"""
      [{}] | \n(?=[ \t]*+\n)                                # a brace, or the start of an empty line
    | /\*.*?(?:\*/|\Z) | (?<![:\w])//[^\n]*+                # a comment, but no address
    | `(?:\\.|[^`\\])*+`?                                   # a template
    | (?<![\w\\])(["'])(?:\\.|(?!\1)[^\\\n]){0,2000}+\1     # a string, but no apostrophe
    """,
    re.VERBOSE | re.DOTALL,
)
TAG_START = re.compile(r"</?(?:([A-Za-z][\w.:-]*+)|(?=>))")
ATTRIBUTE_PART = re.compile(r"""[\s\w:.$=-]++|"[^"]*+"|'[^']*+'""")
STATEMENT_GOES_ON = re.compile(r"(?:[ \t]*+\n)++[ \t)\]]")
CODE_ELEMENTS = frozenset(
    ("code", "kbd", "samp", "tt", "pre", "script", "style", "textarea", "svg", "math", "CodeBlock", "Code")
)
"""The elements whose content is not prose."""


class UnclosedBrace(Exception):
    def __init__(self, text: str, position: int) -> None:
        self.line = text.count("\n", 0, position) + 1


def markup_end(text: str, start: int) -> int | None:
    """Return the end of the expression, comment, tag or whole element of code at `start`, if there is one."""
    if text.startswith("{", start):
        return _expression_end(text, start)
    if text.startswith("<!--", start):
        return _end_of("-->", text, start)
    return code_element_end(text, start) or _tag_end(text, start)


def code_element_end(text: str, start: int) -> int | None:
    tag = TAG_START.match(text, start)
    if not tag or tag[1] not in CODE_ELEMENTS:
        return None
    opens = nesting(text[start : _end_of(">", text, start)]) > 0
    return _end_of(f"</{tag[1]}>", text, start) if opens else None


def statement_end(text: str, start: int) -> int:
    """An import or export goes on to the first empty line at which it is complete."""
    depth = 0
    for part in SCRIPT_PART.finditer(text, start):
        depth += (part[0] == "{") - (part[0] == "}")
        if part[0] == "\n" and depth <= 0 and not STATEMENT_GOES_ON.match(text, part.start()):
            return part.start()
    if depth > 0:
        raise UnclosedBrace(text, start)
    return len(text)


def nesting(markup: str) -> int:
    """Return 1 for a tag that opens an element, -1 for one that closes it, and 0 for all that is complete."""
    if not (tag := TAG_START.match(markup)):
        return 0
    if markup.startswith("</"):
        return -1
    return 0 if markup.endswith(("/>", f"</{tag[1]}>")) else 1


def _expression_end(text: str, start: int) -> int:
    depth = 0
    for part in SCRIPT_PART.finditer(text, start):
        depth += (part[0] == "{") - (part[0] == "}")
        if not depth:
            return part.end()
    raise UnclosedBrace(text, start)


def _tag_end(text: str, start: int) -> int | None:
    if not (tag := TAG_START.match(text, start)):
        return None
    position = tag.end()
    while not text.startswith((">", "/>"), position):
        if text.startswith("{", position):
            position = _expression_end(text, position)
        elif part := ATTRIBUTE_PART.match(text, position):
            position = part.end()
        else:
            return None
    return _end_of(">", text, position)


def _end_of(closing: str, text: str, start: int) -> int | None:
    found = text.find(closing, start)
    return None if found < 0 else found + len(closing)
