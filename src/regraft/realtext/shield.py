"""Takes the protected spans out of a text. One private character, a mark, keeps the place of each."""

import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import regex

from regraft.realtext.scripts import WORD_CHARACTER
from regraft.realtext.spans import find_spans
from regraft.realtext.syntax import MESSAGE_FORMAT, PLAIN, Syntax

FIRST_MARK, LAST_MARK = 0xF0000, 0x10FFFF
MARK = f"[{chr(FIRST_MARK)}-{chr(LAST_MARK)}]"
LINE_BREAKS = "\n\r\t\v\f\x1c\x1d\x1e\x85\u2028\u2029"

_TAG = re.compile(r"[<{](/?)([\w:.-]+)(?:\s.*?)?(/?)[>}]", re.DOTALL)
_START_OR_END = re.compile(r"(?<![A-Za-z])(start|begin|open|end|close)(?![A-Za-z])", re.IGNORECASE)
_NAMED_TAG = re.compile(r"(?:%\(|\{)(end_?)?((?:link|url|strong|bold|em|code|small|span|button)\d?)(?:\)s|\})")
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

    def __init__(self, syntax: Syntax = PLAIN) -> None:
        self.syntax = syntax
        self.kinds: set[str] = set()
        self.partners: dict[str, str] = {}
        """Maps the mark of each closing tag to that of its opening tag."""
        self.closers: dict[str, str] = {}
        """The same the other way round."""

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
        for span in find_spans(text, self.syntax):
            parts += [self._readable(text[position : span.start], can_read), self.hide(span.text, span.kind)]
            position = span.end
        marked = "".join([*parts, self._readable(text[position:], can_read)])
        if in_plural:
            marked = re.sub("#", lambda _: self.hide("#", "placeholder"), marked)
        if MESSAGE_FORMAT not in self.syntax:  # it may be ICU all the same, whose doubled quotes no model keeps up
            marked = re.sub(f"''(?={MARK})|(?<={MARK})''", lambda _: self.hide("''", "placeholder"), marked)
        self._pair_tags(marks_in(marked))
        return marked

    def adopt(self, translation: str, source: str) -> str:
        """Protect a translation of a `source` that has marks. A span that both have gets the source's mark."""

        def identity(mark: str) -> tuple[str, str]:
            partner = self.partners.get(mark) or self.closers.get(mark)
            return self[mark].text, self[partner].text if partner else ""

        free = defaultdict[tuple[str, str], deque[str]](deque)
        for mark in marks_in(source):
            free[identity(mark)].append(mark)
        marked = self.protect(translation, lambda _: True)
        return re.sub(MARK, lambda new: own.popleft() if (own := free[identity(new[0])]) else new[0], marked)

    def reveal(self, marked: str, only: str | None = None) -> str:
        """Put back all that is hidden, or only that of one kind."""
        return re.sub(MARK, lambda mark: self[mark[0]].text if only in (None, self[mark[0]].kind) else mark[0], marked)

    def tag_name(self, mark: str) -> str | None:
        """Return the name of the tag behind a mark, with a slash before it if the tag closes."""
        if self[mark].kind != "tag":
            return None
        match = _TAG.fullmatch(self[mark].text)
        return "/" * (mark in self.partners or bool(match and match[1])) + (match[2] if match else "pair")

    def _pair_tags(self, marks: Iterable[str]) -> None:
        """Find each closing tag's partner. Two placeholders that form a pair become tags."""
        opened = defaultdict[str, list[str]](list)
        for mark in marks:
            name, closes = _as_half_of_pair(self[mark])
            if name and not closes:
                opened[name].append(mark)
            elif name and opened[name]:
                partner = opened[name].pop()
                self.partners[mark], self.closers[partner] = partner, mark
                self.update({half: self[half]._replace(kind="tag") for half in (partner, mark)})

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


def _as_half_of_pair(hidden: Hidden) -> tuple[str, bool]:
    """Return a name that both halves share, or "", and whether this one closes.

    Pairs are such as `<b>` and `</b>`, `{link}` and `{/link}` or `{endlink}`, and `$LINK_START$` and `$LINK_END$`. But
    `{start}` and `{end}` are two dates.
    """
    text, kind = hidden
    if kind in ("opening", "closing"):
        return "markup", kind == "closing"
    if kind == "placeholder":
        if named := _NAMED_TAG.fullmatch(text):
            return named[2], bool(named[1])
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text)
        if (word := _START_OR_END.search(words)) and (text[0] == "$" or re.search("link|tag|bold|strong", text, re.I)):
            return _START_OR_END.sub("", words), word[0].lower() in ("end", "close")
    tag = _TAG.fullmatch(text)
    return (tag[2], bool(tag[1])) if tag and not tag[3] else ("", False)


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
