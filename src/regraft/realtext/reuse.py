"""Fits an approved translation to a sentence: it gets the marks of the sentence's own spans."""

import re
from collections import defaultdict, deque

from regraft.realtext.accelerators import without_accelerator
from regraft.realtext.shield import MARK, Shield, marks_in
from regraft.realtext.spans import SYNTAX_KINDS, find_spans
from regraft.realtext.syntax import Syntax


def as_translation_of(sentence: str, translation: str, shield: Shield) -> str | None:
    """Return the translation with the sentence's marks, or None unless both have the same spans."""
    own = set(marks_in(sentence))

    def written(found: re.Match[str]) -> str:
        return found[0] if found[0] in own or shield[found[0]].kind in SYNTAX_KINDS else shield[found[0]].text

    marked = re.sub(MARK, written, _adopted(sentence, translation, shield))
    return marked if set(marks_in(marked)) == own else None


def as_match_for(sentence: str, translation: str, shield: Shield) -> str:
    """Return a similar sentence's translation. A span that only it has gives way to one that only the sentence has."""
    marked = _adopted(sentence, translation, shield)
    own, written = set(marks_in(sentence)), set(marks_in(marked))
    unused = defaultdict[tuple[str, bool], deque[str]](deque)
    for mark in marks_in(sentence):
        if mark not in written and mark not in shield.partners:
            unused[shield[mark].kind, mark in shield.closers].append(mark)
    replaced: dict[str, str] = {}
    for mark in marks_in(marked):
        if mark in own or mark in replaced:
            continue
        text, kind = shield[mark]
        alike = None if mark in shield.partners else unused[kind, mark in shield.closers]
        replaced[mark] = new = alike.popleft() if alike else " " if kind in SYNTAX_KINDS else text
        if closer := shield.closers.get(mark):
            replaced[closer] = shield.closers.get(new, " ")
    return re.sub(MARK, lambda found: replaced.get(found[0], found[0]), marked)


def adds_placeholder(translation: str, source: str, syntax: Syntax) -> bool:
    """Tell whether a translation asks for a value that its program does not give. It may leave one out."""
    added = (span for span in find_spans(translation, syntax) if span.text not in source)
    return any(span.kind == "placeholder" and span.text[0] in "%{$" and span.text != "%%" for span in added)


def _adopted(sentence: str, translation: str, shield: Shield) -> str:
    plain, _ = without_accelerator(translation, shield.syntax)
    return shield.adopt(re.sub(r"(?<!\s)\s*\n\s*", " ", plain), sentence)
