"""Keeps the apostrophes of a translation from changing what a message means to its program."""

import re

from regraft.realtext.shield import MARK, Shield, marks_in
from regraft.realtext.syntax import BRACES, MESSAGE_FORMAT, PRINTF, Syntax

_APOSTROPHES = re.compile(rf"(?<!')('++)(?:({MARK})('(?!'|{MARK}))?|\Z)")
"""Apostrophes at the end, or before a mark. The groups are they, the mark, and an apostrophe that closes a quote."""


def with_safe_apostrophes(output: str, source: str, shield: Shield, syntax: Syntax, is_body: bool) -> str:
    """Curl each apostrophe that ICU would take for the start of a quotation, as in l'{name}, in what may be ICU.

    A source that has such an apostrophe is not ICU, or means to quote, so its translation stays as it is.
    """

    def starts_quotation(match: re.Match[str]) -> bool:
        is_syntax = shield[match[2]].kind != "character" if match[2] else is_body
        return is_syntax and len(match[1]) % 2 == 1

    def curled(match: re.Match[str]) -> str:
        if not starts_quotation(match):
            return match[0]
        if match[3] and not output[match.start() - 1 : match.start()].isalnum():
            return f"{match[1][1:]}‘{match[2]}’"
        return f"{match[1][1:]}’{match[2] or ''}{'’' if match[3] else ''}"

    hidden = [shield[mark].text for mark in marks_in(source)]
    has_arguments = is_body or any(text.startswith("{") and not text.startswith("{{") for text in hidden)
    if not has_arguments or not syntax.isdisjoint({BRACES, MESSAGE_FORMAT, PRINTF}):
        return output
    if any(match[2] and starts_quotation(match) for match in _APOSTROPHES.finditer(source)):
        return output
    return _APOSTROPHES.sub(curled, output)
