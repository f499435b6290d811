"""Parses a message into text, spans and branches, and writes a translation back in the message's syntax.

Training and translating both show a message to the model through this.
"""

import re
from collections.abc import Callable, Sequence

from regraft.realtext.accelerators import without_accelerator
from regraft.realtext.apostrophes import with_safe_apostrophes
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.shield import MARK, Hidden, OverLimit, Shield, marks_in
from regraft.realtext.spans import DEEPEST_CHOICE, choice_bodies, is_plural
from regraft.realtext.syntax import MESSAGE_FORMAT, RST, Syntax
from regraft.realtext.wrapping import unwrapped, wrapped


class ParsedMessage:
    """A text, or the body of a plural or select inside one. `choices` are those that it stands in."""

    def __init__(self, text: str, syntax: Syntax, can_read: Callable[[str], bool], choices: Sequence[str] = ()) -> None:
        if len(choices) > DEEPEST_CHOICE:
            raise OverLimit(f"plurals and selects nested over {DEEPEST_CHOICE} deep")
        self.text, self.choices, self._can_read = text, choices, can_read
        self._escaped = [quote for quote in "'\"" if 0 < text.count(quote) == text.count(f"\\{quote}")]
        plain, self._accelerator = (text, None) if choices else without_accelerator(text, syntax)
        for quote in self._escaped:
            plain = plain.replace(f"\\{quote}", quote)
        self.shield = Shield(syntax | {self._accelerator.mark} if self._accelerator else syntax)
        marked = self.shield.protect(plain, can_read, in_plural=any(map(is_plural, choices)))
        if MESSAGE_FORMAT in syntax:
            marked = marked.replace("''", "'")
        self.marked, self._wraps = unwrapped(marked, self._length)
        """The text as a reader sees it, with a mark for each span."""

    def branches(self) -> dict[str, list["ParsedMessage"]]:
        """Parse the bodies of each plural and select, by its mark."""
        shield = self.shield
        choices = {mark: shield[mark].text for mark in marks_in(self.marked) if shield[mark].kind == "choice"}
        return {
            mark: [
                ParsedMessage(choice[start:end], shield.syntax, self._can_read, [*self.choices, choice])
                for start, end in choice_bodies(choice)
            ]
            for mark, choice in choices.items()
        }

    def fill_branches(self, mark: str, translations: Sequence[str]) -> None:
        choice = self.shield[mark].text
        edits = [Edit(*place, body) for place, body in zip(choice_bodies(choice), translations, strict=True)]
        self.shield[mark] = Hidden(spliced(choice, edits), "choice")

    def written(self, translation: str) -> str:
        """Turn a translation of `marked` into one of the message."""
        shield, syntax = self.shield, self.shield.syntax
        text = with_safe_apostrophes(translation, self.marked, shield, syntax, is_body=bool(self.choices))
        if MESSAGE_FORMAT in syntax:
            text = text.replace("'", "''")
        if RST in syntax:
            text = re.sub(MARK, self._apart_from_letters, text)
        text = shield.reveal(wrapped(text, self._wraps, self._length))
        for quote in self._escaped:
            text = text.replace(quote, f"\\{quote}")
        return self._accelerator.put_into(text) if self._accelerator else text

    def _length(self, marked: str) -> int:
        return len(self.shield.reveal(marked))

    def _apart_from_letters(self, found: re.Match[str]) -> str:
        """reStructuredText sees no markup that touches a letter, as in Chinese. An escaped space is not shown."""
        mark, (text, kind) = found[0], self.shield[found[0]]
        if kind not in ("code", "tag", "name") or not re.search(r"[*`|]|_\Z", text):
            return mark
        before, after = found.string[: found.start()][-1:], found.string[found.end() : found.end() + 1]
        left = before.isalnum() and mark not in self.shield.partners
        right = (after.isalnum() or after == "（") and mark not in self.shield.closers
        return "\\ " * left + mark + "\\ " * right
