"""Takes the mark of a menu's accelerator out of a text, as in `Save &As`, and puts one into its translation."""

import re
import unicodedata
from typing import NamedTuple

from regraft.realtext.edits import Edit, spliced
from regraft.realtext.spans import find_spans
from regraft.realtext.syntax import ACCELERATORS, AMPERSAND, UNDERSCORE, Syntax

LONGEST_LABEL = 100
ANYWHERE = {
    AMPERSAND: re.compile(r"(?<!&)&(?=[^\W_])(?!(?<=[A-Z]&)[A-Z]\b)"),  # but not R&D
    UNDERSCORE: re.compile(r"(?:(?<!\S)|\b[A-Z][a-z]{0,20}(?=_[a-z]))_(?=[^\W_])(?!.{0,100}_)"),  # but not user_name
}
"""The marks in a catalogue that is known to have some."""


class Accelerator(NamedTuple):
    mark: str
    letter: str

    def put_into(self, text: str) -> str:
        """Mark the same letter, at best at a word's start, or else the first one that a key gives without an accent.

        Chinese, Japanese and Korean have the source's letter in brackets at the end.
        """
        label = text.partition("\t")[0]
        prose = spliced(label, (Edit(span.start, span.end, " " * len(span.text)) for span in find_spans(label)))
        letter = re.escape(self.letter)
        if not any(unicodedata.east_asian_width(char) == "W" for char in prose):
            for pattern in (rf"\b{letter}", letter, r"(?a:\b[a-z])", r"(?a:[a-z])", r"[^\W_]"):
                if found := re.search(pattern, prose, re.IGNORECASE):
                    return text[: found.start()] + self.mark + text[found.start() :]
        end = len(label.rstrip(" .…:："))
        return f"{text[:end]}({self.mark}{self.letter.upper()}){text[end:]}"


def without_accelerator(text: str, syntax: Syntax) -> tuple[str, Accelerator | None]:
    if len(text) <= LONGEST_LABEL:
        for mark in filter(text.__contains__, ACCELERATORS):
            spans = [span for span in find_spans(text, syntax) if span.kind != "name"]
            found = (match.end() for match in (ANYWHERE if mark in syntax else ACCELERATORS)[mark].finditer(text))
            match [end for end in found if not any(span.start < end <= span.end for span in spans)]:
                case [end] if mark == AMPERSAND or text.count(mark) == 1:
                    return text[: end - 1] + text[end:], Accelerator(mark, text[end])
    return text, None
