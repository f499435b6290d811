"""Shows a sentence's marks to a model as words that it can copy, and finds them again in its output."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from regraft.realtext.checks import SYNTAX_REMOVED
from regraft.realtext.notation import stand_in
from regraft.realtext.scripts import is_in_spaced_word
from regraft.realtext.shield import MARK, Shield, is_mark, marks_in
from regraft.realtext.spans import find_spans, is_unnumbered


class Notation(NamedTuple):
    name: Callable[[int], str]
    pattern: str
    """Matches every name."""
    lookalike: str
    """Matches the text of a source that could be taken for a name. It is hidden too."""
    twins: dict[str, str]
    """These unreadable characters are shown as plain ones."""


_TWINS = {**dict.fromkeys("“”„«»", '"'), **dict.fromkeys("‘’", "'"), "–": "-", "—": "-"}
_NUMBER = r"\d+(?:[.,:]\d+)*"

LETTERS = Notation(stand_in, r"X\d+", r"(?<![A-Za-z\d])[A-Za-z\d]*?X\d[A-Za-z\d]*", _TWINS)
NUMBERS = Notation(lambda index: str(71 + index), _NUMBER, rf"(?:(?<![^\s(])-)?{_NUMBER}", {})
"""Models copy short numbers well. This notation also protects the sentence's own numbers."""

_WRITTEN_AS = {'"': '["“”„«»]', "'": r"(?<!\w)['‘’]|['‘’](?!\w)", "-": r"(?<!\w)[-–—](?!\w)"}


class StandIns:
    """A sentence as the model reads it. Marks that follow each other share one stand-in."""

    def __init__(self, sentence: str, shield: Shield, notation: Notation) -> None:
        self._shield, self._notation = shield, notation
        self._source = re.sub(notation.lookalike, lambda match: shield.hide(match[0]), sentence)
        self._groups: dict[str, re.Match[str]] = {}
        self._twins: dict[str, list[re.Match[str]]] = {}
        """The marks that are shown as each plain character."""
        self.text = " ".join(re.sub(rf"{MARK}(?:\s*{MARK})*", self._show, self._source).split())

    def restore(self, output: str) -> tuple[str | None, list[str]]:
        """Return the output with marks in place of the stand-ins, and its problems.

        It is None if a mark is lost, doubled or misplaced, or if a name is made up or part of a word, as in LaTeX1.
        Other syntax that the model made up is taken out.
        """
        if self._has_name_in_word(output):
            return None, []
        problems = []
        while made_up := self._made_up(output):
            if re.fullmatch(self._notation.pattern, made_up):  # it stands where a word or a number belongs
                return None, []
            output = " ".join(output.replace(made_up, "", 1).split())
            if made_up not in ("{", "}", "{}"):  # a child that knows braces puts them around a stand-in
                problems = [SYNTAX_REMOVED]
        names = [*re.finditer(self._notation.pattern, output)]
        if Counter(name[0] for name in names) != Counter(self._groups.keys()):
            return None, []
        for name in reversed(names):
            output = self._put_back(output[: name.start()], self._groups[name[0]], output[name.end() :])
        for twin, groups in self._twins.items():
            plain = [match.start() for match in re.finditer(_WRITTEN_AS[twin], self._source)]
            by_rank = {bisect(plain, group.start()) + index: group for index, group in enumerate(groups)}
            for rank, match in reversed([*enumerate(re.finditer(_WRITTEN_AS[twin], output))]):
                if rank in by_rank:
                    output = self._put_back(output[: match.start()], by_rank[rank], output[match.end() :])
        is_whole = sorted(marks_in(output)) == sorted(marks_in(self._source))
        return (output, problems) if is_whole and _is_in_order(output, self._source, self._shield) else (None, [])

    def _show(self, group: re.Match[str]) -> str:
        before, after = self._source[group.start() - 1 : group.start()], self._source[group.end() : group.end() + 1]
        if twin := len(group[0]) == 1 and self._notation.twins.get(self._shield[group[0]].text):
            self._twins.setdefault(twin, []).append(group)
            return " - " if twin == "-" else twin
        name = self._notation.name(len(self._groups))
        self._groups[name] = group
        return " " * is_in_spaced_word(before) + name + " " * is_in_spaced_word(after)

    def _has_name_in_word(self, output: str) -> bool:
        """Tell whether letters cling to a name, other than those that do in the source, such as the px of %dpx."""
        apart = re.sub(self._notation.pattern, lambda name: " " * len(name[0]), output)
        for name in re.finditer(self._notation.pattern, output):
            group = self._groups.get(name[0])
            allowed = _clinging(self._source, *group.span()) if group else ("", "")
            if any(found not in ("", own) for found, own in zip(_clinging(apart, *name.span()), allowed, strict=True)):
                return True
        return False

    def _put_back(self, before: str, group: re.Match[str], after: str) -> str:
        """Space the marks as the source does: a tag or quote clings to the words inside, a unit to its number."""
        marks, shield = group[0], self._shield
        left, right = self._source[: group.start()], self._source[group.end() :]
        first_tag, last_tag = shield.tag_name(marks[0]) or "", shield.tag_name(marks[-1]) or ""
        closes = first_tag.startswith("/") or shield[marks[0]].kind == "character"
        opens = (last_tag and not last_tag.startswith("/")) or shield[marks[-1]].kind == "character"
        word_before, word_after = re.split(r"\W", left)[-1], re.split(r"\W", right)[0]
        if (closes and left[-1:].strip()) or (word_before and before.rstrip().endswith(word_before)):
            before = before.rstrip()
        elif _is_cased(before[-1:]) and not is_in_spaced_word(left[-1:]):
            before += " "
        if (opens and right[:1].strip()) or (word_after and after.lstrip().startswith(word_after)):
            after = after.lstrip()
        elif _is_cased(after[:1]) and not is_in_spaced_word(right[:1]):
            after = " " + after
        return before + marks + after

    def _made_up(self, output: str) -> str | None:
        """Return some syntax in an output that the model was not shown."""
        spans = [span.text for span in find_spans(output) if span.kind in ("placeholder", "tag", "choice", "code")]
        names = re.findall(self._notation.pattern, output)
        signs = "{}<>`\ufffd" + "%" * ("placeholder" in self._shield.kinds)
        made_up = chain(
            (span for span in spans if span not in self.text and not re.search(self._notation.pattern, span)),
            (name for name in names if name not in self._groups),
            (sign for sign in signs if output.count(sign) > self.text.count(sign)),
            marks_in(output),
        )
        return next(made_up, None)


def _clinging(text: str, start: int, end: int) -> tuple[str, str]:
    """Return the letters right before and after a part of a text."""
    first, last = start, end
    while _is_cased(text[first - 1 : first]):
        first -= 1
    while _is_cased(text[last : last + 1]):
        last += 1
    return text[first:start], text[end:last]


def _is_cased(char: str) -> bool:
    """Scripts with capitals keep a foreign word apart. The others have no spaces, or join particles to it."""
    return char.lower() != char.upper()


def _is_in_order(output: str, source: str, shield: Shield) -> bool:
    """Tell whether the tags nest as in the source, around text, and whether each `%s` still gets its own value."""

    def by_position(marked: str) -> list[str]:
        return [mark for mark in marks_in(marked) if is_unnumbered(shield[mark].text)]

    return by_position(output) == by_position(source) and _nesting(output, shield) == _nesting(source, shield)


def _nesting(marked: str, shield: Shield) -> dict[str, tuple[str, bool]]:
    """Return for each tag the innermost tag that is open around it, and whether it closes on nothing."""
    nesting, opened, previous = {}, [""], ""
    for char in "".join(marked.split()):
        if is_mark(char) and (name := shield.tag_name(char)):
            if shield.partners.get(char) == opened[-1]:
                is_empty = opened.pop() == previous
                nesting[char] = opened[-1], is_empty
            else:
                nesting[char] = opened[-1], False
                if char in shield.openers or name.startswith("/"):
                    opened.append(char)
        previous = char
    return nesting
