"""Takes the protected spans out of a text. One private character, a mark, keeps the place of each."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

import regex

from regraft.realtext.scripts import WORD_CHARACTER
from regraft.realtext.spans import find_spans

FIRST_MARK, LAST_MARK = 0xF0000, 0x10FFFF
MARK = f"[{chr(FIRST_MARK)}-{chr(LAST_MARK)}]"
LINE_BREAKS = "\n\r\t\v\f\x1c\x1d\x1e\x85\u2028\u2029"

_TAG = re.compile(r"[<{](/?)([\w:.-]+)(?:\s.*?)?(/?)[>}]", re.DOTALL)
_WORD = rf"{WORD_CHARACTER}+(?:[\u200c\u200d]{WORD_CHARACTER}+)*(?:(?<=\d)\p{{Pd}}\d+)?"
_WORD_OR_CHARACTER = regex.compile(rf"{_WORD}|(?!{MARK})\P{{M}}[\p{{M}}\u200d\uff9e\uff9f]*|.", re.DOTALL)
"""A character takes its accents along, and an emoji the joiner that ties it to the next."""
_INVISIBLE_IN_WORD = regex.compile(r"(?<=[\p{L}\p{M}\p{N}])[\xad\u200b-\u200d\u2060\ufeff](?=[\p{L}\p{M}\p{N}])")
_TWINS_IN_WORD = {"’": "'", "\u2010": "-", "\u2011": "-"}


class OverLimit(Exception):
    """A text is too much for the translator. The message is its problem, in a few words."""


class Hidden(NamedTuple):
    text: str
    kind: str
    """The kind of a span, or `character` for what the model cannot read, or `word` for any other text."""


class Shield(dict[str, Hidden]):
    """Maps the marks of one text to its hidden parts. A text with marks is cut, cased and searched like any other."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self.partners: dict[str, str] = {}
        """Maps the mark of each closing tag to that of its opening tag."""
        self.openers: set[str] = set()

    def hide(self, text: str, kind: str = "word") -> str:
        """Return a new mark for the text."""
        if FIRST_MARK + len(self) > LAST_MARK:
            raise OverLimit("too many placeholders and numbers in one text")
        mark = chr(FIRST_MARK + len(self))
        self[mark] = Hidden(text, kind)
        self.kinds.add(kind)
        return mark

    def protect(self, text: str, can_read: Callable[[str], bool], in_plural: bool = False) -> str:
        """Hide the spans and what the model cannot read. In the body of an ICU plural, `#` is a placeholder."""
        parts, position = [], 0
        for span in find_spans(text):
            parts += [self._readable(text[position : span.start], can_read), self.hide(span.text, span.kind)]
            position = span.end
        marked = "".join([*parts, self._readable(text[position:], can_read)])
        if in_plural:
            marked = re.sub("#", lambda _: self.hide("#", "placeholder"), marked)
        # ICU doubles the quotes around an argument, and no model keeps that up.
        marked = re.sub(f"''(?={MARK})|(?<={MARK})''", lambda _: self.hide("''", "placeholder"), marked)
        self._pair_tags(marks_in(marked))
        return marked

    def reveal(self, marked: str, only: str | None = None) -> str:
        """Put back all that is hidden, or only that of one kind."""
        return re.sub(MARK, lambda mark: self[mark[0]].text if only in (None, self[mark[0]].kind) else mark[0], marked)

    def tag_name(self, mark: str) -> str | None:
        """Return the name of the tag behind a mark, with a slash before it if the tag closes."""
        hidden = self[mark]
        match = _TAG.fullmatch(hidden.text) if hidden.kind == "tag" else None
        return match[1] + match[2] if match else None

    def _pair_tags(self, marks: Iterable[str]) -> None:
        """Find each closing tag's partner. A placeholder such as `{link}` is a tag if `{/link}` follows."""
        opened: dict[str, list[str]] = {}
        for mark in marks:
            if not (match := _TAG.fullmatch(self[mark].text)) or match[3]:
                continue
            if not match[1]:
                opened.setdefault(match[2], []).append(mark)
            elif opened.get(match[2]):
                partner = self.partners[mark] = opened[match[2]].pop()
                self.openers.add(partner)
                self[partner] = self[partner]._replace(kind="tag")

    def _readable(self, text: str, can_read: Callable[[str], bool]) -> str:
        """Hide each word or symbol with a character that the model cannot read, unless a plainer spelling will do."""

        def is_readable(part: str) -> bool:
            return all(char.isspace() or (not _is_symbol(char) and can_read(char)) for char in set(part))

        def hide_unreadable(match: regex.Match[str]) -> str:
            is_letters = match[0].isalpha() and not any(map(_is_symbol, match[0]))
            spellings = match[0], unicodedata.normalize("NFKC" if is_letters else "NFC", match[0])
            return next(filter(is_readable, spellings), None) or self.hide(match[0], "character")

        if is_readable(text):
            return text
        text = _INVISIBLE_IN_WORD.sub(lambda match: match[0] if can_read(match[0]) else "", text)
        for char, twin in _TWINS_IN_WORD.items():
            if not can_read(char):
                text = re.sub(rf"(?<=[^\W\d]){char}(?=[^\W\d])", twin, text)
        return str(_WORD_OR_CHARACTER.sub(hide_unreadable, text))


def _is_symbol(char: str) -> bool:
    """Tell whether a character is one such as ™, ² or a formula's letter, which a model has seldom had to copy."""
    if char.isascii():
        return False
    is_styled = unicodedata.decomposition(char).startswith("<font>")
    return is_mark(char) or is_styled or unicodedata.category(char) in ("So", "Sm", "No", "Co", "Cs")


def is_mark(char: str) -> bool:
    return len(char) == 1 and ord(char) >= FIRST_MARK


def marks_in(marked: str) -> list[str]:
    return re.findall(MARK, marked)


def has_letters(marked: str) -> bool:
    return any(map(str.isalpha, marked))
