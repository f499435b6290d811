"""Tells the outputs that have visibly gone wrong from the others, without a reference."""

import re
import unicodedata

from regraft.realtext.numbers import NUMBER_IN_WORDS, NUMBER_REWRITTEN, number_problems

EMPTY, LOOP, TOO_SHORT, TOO_LONG = "empty", "loop", "far too short", "far too long"
CUT, UNWRITTEN = "cut at the length limit", "character that the model cannot write"
UNTRANSLATED = "left untranslated"
TERM_MISSING, IN_PIECES = "term not used", "translated in pieces"
REPEAT, SYNTAX_REMOVED = "repeated words", "made-up placeholder removed"
NOT_INFLECTED, UNCHANGED = "plural form not inflected", "same as the source"
TERM_NOT_INFLECTED, PLACED = "term not inflected", "placeholder placed afterwards"
OTHER_PLACEHOLDER, OVER_WIDTH = "match has another placeholder", "longer than its place allows"
DOUBTS = frozenset(
    {TOO_SHORT, TOO_LONG, TERM_MISSING, IN_PIECES, REPEAT, SYNTAX_REMOVED}
    | {NUMBER_IN_WORDS, NUMBER_REWRITTEN, NOT_INFLECTED, UNCHANGED}
    | {TERM_NOT_INFLECTED, PLACED, OTHER_PLACEHOLDER, OVER_WIDTH}
)
"""A right translation may have these problems too. Any other shows that it is broken."""
DIVIDED = "has over"
"""So starts the problem of a long line that the bare model got in parts, which is a doubt too."""

SHORTEST, LONGEST, SLACK = 0.6, 2.5, 10
"""An output may have these multiples of its source's length, give or take SLACK letters."""

_REPEATS = re.compile(r"(\D{2,7}?)\1{2,}|(.{8,80}?)\2+|([^\W\d])\3{3,}", re.DOTALL)
_WORD = re.compile(r"[^\W\d]+")


def is_doubt(problem: str) -> bool:
    return problem in DOUBTS or problem.startswith(DIVIDED)


def find_problems(output: str, source: str) -> list[str]:
    """Name what is wrong with the translation of a sentence, apart from its protected spans."""
    if not any(map(str.isalnum, output)):
        return [EMPTY]
    problems = number_problems(output, source)
    if is_loop(output, source):
        problems.append(LOOP if _is_stuck(output, source) else REPEAT)
    elif length(output) > LONGEST * length(source) + SLACK:
        problems.append(TOO_LONG)
    elif length(output) < SHORTEST * (length(source) - SLACK):
        problems.append(TOO_SHORT)
    return problems


def is_loop(output: str, source: str) -> bool:
    """Tell whether the output repeats itself, a phrase twice or a syllable three times, far more than the source."""
    return _repeated_length(output) > 3 * _repeated_length(source) + 3


def copy_problems(output: str, source: str) -> list[str]:
    """Tell whether the output has all the words of a short source, or nine in ten of a longer one.

    Names do not count, nor does a single word, which two languages often share. They may share two, so that is a doubt.
    """
    source_words, written = _WORD.findall(source), _WORD.findall(output)
    words = [word for word in source_words if word.islower()]
    if len(words) >= 6:
        return [UNTRANSLATED] if sum(map(set(written).__contains__, words)) >= 0.9 * len(words) else []
    if written != source_words:
        return []
    return [UNTRANSLATED] if len(words) >= 3 else [UNCHANGED] if 2 <= len(written) <= 2 * len(words) else []


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def without_repeats(text: str) -> str:
    return _REPEATS.sub(lambda match: match[match.lastindex or 0], f"{text} ").strip()


def length(text: str) -> int:
    """Count letters. One Chinese, Japanese or Korean character says about as much as three of them."""
    return sum(3 if unicodedata.east_asian_width(char) == "W" else 1 for char in text if _is_part_of_word(char))


def _is_part_of_word(char: str) -> bool:
    return unicodedata.category(char)[0] in "LMN"


def _repeated_length(text: str) -> int:
    text = " ".join(text.lower().split())
    return len(text) - len(without_repeats(text))


def _is_stuck(output: str, source: str) -> bool:
    """Tell a loop from a repeat that a writer may mean, such as "very, very" or "Fotograf fotografiert"."""
    return _most_repeats(output) > _most_repeats(source) + 1 or length(output) > LONGEST * length(source) + SLACK


def _most_repeats(text: str) -> int:
    """Return how often in a row some words stand. Inside one word, as in "hahaha", two repeats count as one."""
    text = " ".join(text.lower().split())
    repeats = [(match[0], match[match.lastindex or 0]) for match in _REPEATS.finditer(f"{text} ")]
    counts = [len(run) // len(unit) // (1 if " " in unit else 2) for run, unit in repeats if _WORD.search(unit)]
    return max([1, *counts])
