"""Divides a text with marks into sentences, and joins their translations with the text's own spacing."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import sentencex

from regraft.realtext.scripts import is_wide
from regraft.realtext.shield import LINE_BREAKS, MARK, Shield, has_letters, is_mark

BLOCK_TAGS = {"br", "hr", "p", "div", "li", "dt", "dd", "td", "th", "title", *(f"h{level}" for level in range(1, 7))}
"""No sentence runs across one of these."""
SENTENCE_END, CLAUSE_END, SPACE = r"(?<=[.!?])\s+|(?<=[。！？])", r"(?<=[;:,])\s+|(?<=[；：，])", r"\s+"
_QUOTES = "\"“”„«»‘’'()[]"

Cut = tuple[int, int]
"""Where a part of a text starts and ends."""


def find_sentences(marked: str, shield: Shield, language: str | None, stays_whole: Callable[[str], bool]) -> list[Cut]:
    """Return the sentences that have letters. What lies around and between them is not for the model.

    A line of several counts as one if it `stays_whole`.
    """
    cuts = []
    for start, end in _lines(marked, shield):
        ends = [start + length for length in _sentence_ends(marked[start:end], shield, language)]
        ends = [] if ends and stays_whole(marked[start:end]) else ends
        cuts += [trimmed(marked, cut, shield) for cut in pairwise([start, *ends, end])]
    return [(start, end) for start, end in cuts if has_letters(marked[start:end])]


def _lines(marked: str, shield: Shield) -> list[Cut]:
    """Return the stretches between a text's line breaks, blocks and plural forms."""
    breaks = [
        match.start()
        for match in re.finditer(f"[{LINE_BREAKS}]|{MARK}", marked)
        if not is_mark(match[0]) or _is_break(match[0], shield)
    ]
    return [(before + 1, after) for before, after in pairwise([-1, *breaks, len(marked)])]


def trimmed(marked: str, cut: Cut, shield: Shield) -> Cut:
    """Leave out the space, bullets and symbols at a sentence's ends, and the tags that hold no part of it alone."""
    start, end = cut
    inside = set(marked[start:end])
    closers = {shield.partners[mark]: mark for mark in inside if shield.partners.get(mark) in inside}
    paired = {*closers, *closers.values()}

    def is_outside(char: str) -> bool:
        if not is_mark(char):
            return char.isspace() or char == "…"
        text, kind = shield[char]
        is_symbol = kind == "character" and text not in _QUOTES and not any(map(str.isalnum, text))
        return is_symbol or (kind == "tag" and char not in paired)

    while start < end:
        if is_outside(marked[start]) or marked[start : start + 2] in ("- ", "* ", "• "):
            start += 1
        elif is_outside(marked[end - 1]):
            end -= 1
        elif closers.get(marked[start]) == marked[end - 1]:
            start, end = start + 1, end - 1
        else:
            break
    return start, end


def break_near_middle(text: str, *patterns: str) -> int | None:
    """Return where the second half starts, at the first kind of break that the text has."""
    for pattern in patterns:
        if breaks := [match.end() for match in re.finditer(pattern, text[:-1])]:
            return min(breaks, key=lambda position: abs(position - len(text) // 2))
    return None


def join(marked: str, cuts: Sequence[Cut], outputs: Sequence[str]) -> str:
    """Put each output in its sentence's place. The space between two changes only to or from Chinese and Japanese."""
    parts, position, last = [], 0, ""
    for (start, end), output in zip(cuts, outputs, strict=True):
        gap = marked[position:start]
        if position and gap == " " and is_wide(last):
            gap = ""
        elif position and not gap and is_wide(marked[start - 1]) and not is_wide(last):
            gap = " "
        parts.append(gap + output)
        position, last = end, parts[-1][-1:] or last
    return "".join(parts) + marked[position:]


def _is_break(mark: str, shield: Shield) -> bool:
    name = (shield.tag_name(mark) or "").strip("/").lower()
    return name in BLOCK_TAGS or name.rstrip("0123456789") == "br" or shield[mark].kind == "break"


def _sentence_ends(line: str, shield: Shield, language: str | None) -> Iterator[int]:
    """Ask the splitter. It would keep a quotation whole, of which a model translates a part, so it sees no quotes."""

    def for_splitter(char: str) -> str:
        if is_mark(char):
            text, kind = shield[char]
            if kind == "character" and not any(map(str.isalnum, text)):
                return text if len(text) == 1 and unicodedata.category(text) == "Po" and text not in _QUOTES else " "
            return " " if kind == "tag" else "X"
        return " " if char in _QUOTES else char

    plain = "".join(map(for_splitter, line))
    for sentence in sentencex.get_sentence_boundaries(splitter_code(language), plain)[:-1]:
        end = sentence["end_index"]
        stop = sentence["start_index"] + len(sentence["text"].rstrip())
        gap = line[stop:end]
        if gap.strip() and plain[end : end + 1].islower():  # "Why?" she asked.
            continue
        if spaces := [*re.finditer(r"\s+", gap)]:
            # French parts its guillemets from the words by a space.
            yield stop + next((space.end() for space in spaces if not gap.startswith("»", space.end())), len(gap))
        elif is_wide(plain[stop - 1 : stop]):
            yield end


def splitter_code(language: str | None) -> str:
    """Return a code that the splitter knows. It splits badly in a language that it has never heard of."""
    code = re.split("[-_]", language or "en")[0].lower()
    if len(code) > 2:
        from regraft.base.languages import language_of  # its tables are slow to load

        known = language_of(code)
        code = str(known.language) if known else "en"
    return code if len(sentencex.segment(code, "It is ok. So are we.")) == 2 else "en"
