"""Shows a sentence's marks to a model as words that it can copy, and finds them again in its output."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from regraft.realtext.checks import SYNTAX_REMOVED
from regraft.realtext.edits import Edit, spliced
from regraft.realtext.notation import MOST_PAIRS, MOST_SINGLES, paired_pieces, single_piece, stand_in, with_match
from regraft.realtext.scripts import is_in_spaced_word
from regraft.realtext.shield import MARK, Shield, is_mark, marks_in
from regraft.realtext.spans import find_spans, is_unnumbered
from regraft.realtext.syntax import reserved_in


class Notation(NamedTuple):
    name: Callable[[int], str]
    pattern: str
    """Matches every name."""
    lookalike: str
    """Matches the text of a source that could be taken for a name. It is hidden too."""
    twins: dict[str, str]
    """These unreadable characters are shown as plain ones."""
    has_pieces: bool = False
    """Each name is a piece of the vocabulary, and paired tags have names of their own."""


_TWINS = {**dict.fromkeys("“”„«»", '"'), **dict.fromkeys("‘’", "'"), "–": "-", "—": "-"}
_NUMBER = r"\d+(?:[.,:]\d+)*"
_SIGNED_NUMBER = rf"(?:(?<![^\s(])-)?{_NUMBER}"
_MARK, _RUN = re.compile(MARK), re.compile(rf"{MARK}(?:\s*+{MARK})*+")

LETTERS = Notation(stand_in, r"X\d+", r"(?<![A-Za-z\d])[A-Za-z\d]*?X\d[A-Za-z\d]*", _TWINS)
NUMBERS = Notation(lambda index: str(71 + index), _NUMBER, _SIGNED_NUMBER, {})
"""Models copy short numbers well. This notation also protects the sentence's own numbers."""
PIECES = Notation(single_piece, r"<x\d+/>|</?g\d+>", "(?!)", _TWINS, has_pieces=True)
PIECES_FOR_NUMBERS = PIECES._replace(lookalike=_SIGNED_NUMBER)

_WRITTEN_AS = {'"': '["“”„«»]', "'": r"(?<!\w)['‘’]|['‘’](?!\w)", "-": r"(?<!\w)[-–—](?!\w)"}


class StandIns:
    """A sentence as the model reads it. Marks that follow each other share one stand-in.

    The numbers of pieces start at `offset`, so that training can teach the later ones too.
    """

    def __init__(self, sentence: str, shield: Shield, notation: Notation, offset: int = 0) -> None:
        self._shield, self.notation = shield, notation
        self._source = re.sub(notation.lookalike, lambda match: shield.hide(match[0]), sentence)
        self._groups: dict[str, re.Match[str]] = {}
        self._twins: dict[str, list[re.Match[str]]] = {}
        """The marks that are shown as each plain character."""
        self._offset, self._singles, self._pairs = offset, 0, dict[str, int]()
        self._marks = set(marks_in(self._source))
        edits = [self._show(group) for run in _RUN.finditer(self._source) for group in self._groups_of(run)]
        self.text = " ".join(spliced(self._source, edits).split())

    @property
    def names(self) -> list[str]:
        return [*self._groups]

    @property
    def fits(self) -> bool:
        """Tell whether there are pieces enough."""
        return not self.notation.has_pieces or (self._singles <= MOST_SINGLES and len(self._pairs) <= MOST_PAIRS)

    def written(self, translation: str) -> str:
        """Return a translation that has some of the sentence's marks as the model reads or writes it.

        Marks stay that are not the sentence's, or that stand apart although they share a stand-in.
        """
        edits = []
        for name, group in self._groups.items():
            if found := re.search(r"\s*".join(marks_in(group[0])), translation):
                edits.append(spaced(name, translation, *found.span()))
        return single_spaced(spliced(translation, edits))

    def with_match(self, translation: str) -> str:
        """Return `text` with a near match's translation, which has no marks but the sentence's."""
        return with_match(self.text, " ".join(_MARK.sub(" ", self.written(translation)).split()))

    def allows(self, names: Sequence[str]) -> bool:
        """Tell whether all the sentence's stand-ins may come in this order."""
        marks = ["-".join(self._groups[name][0] for name in order) for order in (names, self.names)]
        return keeps_order(marks[0], marks[1], self._shield)

    def restore(self, output: str) -> tuple[str | None, list[str]]:
        """Return the output with marks in place of the stand-ins, and its problems.

        It is None if a mark is lost, doubled or misplaced, or if a name is made up or part of a word, as in LaTeX1.
        Other syntax that the model made up is taken out.
        """
        if not self.notation.has_pieces and self._has_name_in_word(output):
            return None, []
        problems = []
        while made_up := self._made_up(output):
            if re.fullmatch(self.notation.pattern, made_up):  # it stands where a word or a number belongs
                return None, []
            apart = re.sub(self.notation.pattern, lambda name: "\0" * len(name[0]), output)
            if (start := apart.find(made_up)) < 0:
                return None, []
            output = " ".join((output[:start] + output[start + len(made_up) :]).split())
            if made_up not in ("{", "}", "{}"):  # a child that knows braces puts them around a stand-in
                problems = [SYNTAX_REMOVED]
        names = [*re.finditer(self.notation.pattern, output)]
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
        return (output, problems) if is_whole and keeps_order(output, self._source, self._shield) else (None, [])

    def _groups_of(self, run: re.Match[str]) -> Iterator[re.Match[str]]:
        """Divide a run of marks among stand-ins. Of pieces, one is for a tag that has words inside, and for no more."""
        source, (start, limit) = self._source, run.span()
        while first := _MARK.search(source, start, limit):
            start = end = first.start()
            while end < limit and (not self.notation.has_pieces or is_mark(source[end])):
                closer = source.find(self._shield.closers.get(source[end], source[end]), end, limit)
                if self.notation.has_pieces and self._has_partner(source[end]) and closer <= end:
                    end += end == start
                    break
                end = max(end, closer) + 1
            yield next(_RUN.finditer(source, start, end))
            start = end

    def _has_partner(self, mark: str) -> bool:
        return (self._shield.closers.get(mark) or self._shield.partners.get(mark)) in self._marks

    def _show(self, group: re.Match[str]) -> Edit:
        marks = group[0]
        if twin := len(marks) == 1 and self.notation.twins.get(self._shield[marks].text):
            self._twins.setdefault(twin, []).append(group)
            return Edit(*group.span(), " - " if twin == "-" else twin)
        if not self.notation.has_pieces:
            name = self.notation.name(len(self._groups))
        elif len(marks) == 1 and self._has_partner(marks):
            index = self._pairs.setdefault(self._shield.partners.get(marks, marks), len(self._pairs))
            name = paired_pieces((self._offset + index) % MOST_PAIRS)[marks in self._shield.partners]
        else:
            name = self.notation.name((self._offset + self._singles) % MOST_SINGLES)
            self._singles += 1
        self._groups[name] = group
        return spaced(name, self._source, *group.span())

    def _has_name_in_word(self, output: str) -> bool:
        """Tell whether letters cling to a name, other than those that do in the source, such as the px of %dpx."""
        apart = re.sub(self.notation.pattern, lambda name: " " * len(name[0]), output)
        for name in re.finditer(self.notation.pattern, output):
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
        names = re.findall(self.notation.pattern, output)
        shown = self.text
        if self.notation.has_pieces:  # these look like syntax themselves
            output, shown = (re.sub(self.notation.pattern, " ", text) for text in (output, shown))
        found = find_spans(output, self._shield.syntax)
        spans = [span.text for span in found if span.kind in ("placeholder", "tag", "choice", "code")]
        signs = "{}<>`|\ufffd" + "%" * ("placeholder" in self._shield.kinds) + reserved_in(self._shield.syntax)
        made_up = chain(
            (span for span in spans if span not in shown and not re.search(self.notation.pattern, span)),
            (name for name in names if name not in self._groups),
            (sign for sign in signs if output.count(sign) > shown.count(sign)),
            marks_in(output),
        )
        return next(made_up, None)


def single_spaced(text: str) -> str:
    """A no-break space stays, as French needs it."""
    return re.sub(r"[ \n]+", " ", text).strip()


def spaced(name: str, text: str, start: int, end: int) -> Edit:
    """Put a stand-in for a part of a text, apart from the words beside it."""
    before, after = text[start - 1 : start] if start else "", text[end : end + 1]
    return Edit(start, end, " " * is_in_spaced_word(before) + name + " " * is_in_spaced_word(after))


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


def keeps_order(output: str, source: str, shield: Shield) -> bool:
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
                if char in shield.closers or name.startswith("/"):
                    opened.append(char)
        previous = char
    return nesting
