"""Tells the outputs that have visibly gone wrong from the others, without a reference."""

import re
import unicodedata
from collections import Counter

EMPTY, LOOP, TOO_SHORT, TOO_LONG = "empty", "loop", "far too short", "far too long"
NUMBER_LOST, NUMBER_MADE_UP = "number lost", "number made up"
CUT, UNWRITTEN = "cut at the length limit", "character that the model cannot write"
UNTRANSLATED = "left untranslated"
TERM_MISSING, IN_PIECES = "term not used", "translated in pieces"
DOUBTS = frozenset({TOO_SHORT, TOO_LONG, TERM_MISSING, IN_PIECES})
"""A right translation may have these problems too. Any other shows that it is broken."""

SHORTEST, LONGEST, SLACK = 0.6, 2.5, 10
"""An output may have these multiples of its source's length, give or take SLACK letters."""

_REPEATS = re.compile(r"(\D{2,7}?)\1{2,}|(.{8,80}?)\2+|([^\W\d])\3{3,}", re.DOTALL)
_WORD = re.compile(r"[^\W\d]+")
_NUMBER = re.compile(r"\d{1,3}(?:[.,'’\s]\d{3}(?!\d))+|\d+")
_TWELVE_HOURS = re.compile(r"\d\s?[ap]\.?\s?m\b", re.IGNORECASE)


def find_problems(output: str, source: str) -> list[str]:
    """Name what is wrong with the translation of a sentence, apart from its protected spans."""
    if not any(map(str.isalnum, output)):
        return [EMPTY]
    problems = _number_problems(output, source)
    if is_loop(output, source):
        problems.append(LOOP)
    elif length(output) > LONGEST * length(source) + SLACK:
        problems.append(TOO_LONG)
    elif length(output) < SHORTEST * (length(source) - SLACK):
        problems.append(TOO_SHORT)
    return problems


def is_loop(output: str, source: str) -> bool:
    """Tell whether the output repeats itself, a phrase twice or a syllable three times, far more than the source."""
    return _repeated_length(output) > 3 * _repeated_length(source) + 3


def is_copy(output: str, source: str) -> bool:
    """Tell whether the output has nine in ten of the source's words. Names do not count, nor do a few words."""
    words = [word for word in _WORD.findall(source) if word.islower()]
    written = set(_WORD.findall(output))
    return len(words) >= 6 and sum(word in written for word in words) >= 0.9 * len(words)


def without_repeats(text: str) -> str:
    return _REPEATS.sub(lambda match: match[match.lastindex or 0], f"{text} ").strip()


def length(text: str) -> int:
    """Count letters. One Chinese, Japanese or Korean character says about as much as three of them."""
    return sum(3 if unicodedata.east_asian_width(char) == "W" else 1 for char in text if _is_part_of_word(char))


def _is_part_of_word(char: str) -> bool:
    return unicodedata.category(char)[0] in "LMN"


def _repeated_length(text: str) -> int:
    return len(text.strip()) - len(without_repeats(text.strip().lower()))


def _number_problems(output: str, source: str) -> list[str]:
    if any(char.isnumeric() and char.isalpha() for char in source + output):
        return []  # 50万 is 500,000
    if Counter(re.findall(r"\d+", source)) == Counter(re.findall(r"\d+", output)):
        return []
    has_hours = bool(_TWELVE_HOURS.search(f"{source}\n{output}"))
    wanted, written = _numbers(source, has_hours), _numbers(output, has_hours)
    return [problem for problem, odd in ((NUMBER_LOST, wanted - written), (NUMBER_MADE_UP, written - wanted)) if odd]


def _numbers(text: str, has_hours: bool) -> Counter[str]:
    """Count the numbers, whatever their script and their separator of thousands. With hours, 17:00 equals 5."""
    numbers = [
        "".join(str(unicodedata.decimal(char)) for char in number if char.isdecimal()).lstrip("0") or "0"
        for number in _NUMBER.findall(text)
    ]
    if has_hours:
        hours = {str(hour): str(hour - 12) for hour in range(13, 25)}
        numbers = [hours.get(number, number) for number in numbers if number != "0"]
    return Counter(numbers)
