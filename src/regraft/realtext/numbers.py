"""Compares the numbers of a translation with those of its source, however each language writes them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

NUMBER_LOST, NUMBER_MADE_UP, SIGN_CHANGED = "number lost", "number made up", "sign of a number changed"
NUMBER_IN_WORDS, NUMBER_REWRITTEN = "number missing or in words", "number written differently"
NUMBER_FAULTS = frozenset({NUMBER_LOST, NUMBER_MADE_UP, SIGN_CHANGED, NUMBER_IN_WORDS, NUMBER_REWRITTEN})
"""A right translation may have these two problems."""
LARGEST_IN_WORDS = 99
"""Writers spell out the numbers up to this one, and round ones such as 500."""
SMALLEST_SCALED = 10_000
"""From here on, a number may be written as a smaller one before a word such as "million"."""

_GROUPED = r"(?!0)\d{1,3}(?:(?:,\d\d){1,4},\d{3}|(?P<gap>[.,٬'’\s])\d{3}(?:(?P=gap)\d{3}){0,9})(?!\d)"
_NUMBER = re.compile(rf"(?P<whole>{_GROUPED}|\d+)(?P<rest>(?:[.,:٫．]\d+)*)")
_DOTTED_DATE = re.compile(r"(?<![\d.])(?:\d\d?\.\d\d?\.\d{4}|\d{4}\.\d\d?\.\d\d?|\d\d\.\d\d\.\d\d)(?!\.?\d)")
_PAIR = re.compile(r"(?<![\d/–-])(\d+)[/–-](\d+)(?![\d/–-])")
"""A fraction, a range or a score, but not a whole date."""
_TWELVE_HOURS = re.compile(r"\d\s?[ap]\.?\s?m\b|o['’]clock|下午|晚上|午後", re.IGNORECASE)
_MINUS = re.compile(r"(?<![^\s(\[=])(?<![\d%]\s)[-−][$€£]?(?=\d)")
_PERHAPS_MINUS = re.compile(r"(?:[-‐‑–—−－负負]|零下|マイナス|m[ií]nus|moins|menos?|минус|μείον)\W{0,2}(?=\d)", re.I)

_CJK_DIGITS = dict(zip("〇零一二两兩三四五六七八九", "0012223456789", strict=True))
_CJK_POWERS = dict(zip("十百千万萬亿億兆백천만억", (1, 2, 3, 4, 4, 8, 8, 12, 2, 3, 4, 8), strict=True))
_CJK_POWER = f"[{''.join(_CJK_POWERS)}]"
_CJK_PART = re.compile(
    rf"(?P<digits>(?<!\d)\d{{1,9}}(?:,\d{{3}}){{0,3}}(?:\.\d{{1,9}})?(?!\d)|[{''.join(_CJK_DIGITS)}]{{1,9}})|{_CJK_POWER}"
)
_CJK_GAP = rf"[ 多余]{{1,3}}(?={_CJK_POWER})|(?<={_CJK_POWER}) (?=\d{{1,4}}{_CJK_POWER})"
_CJK_NUMERAL = re.compile(rf"(?:(?:{_CJK_PART.pattern})(?:{_CJK_GAP})?){{1,20}}")


class Number(NamedTuple):
    """A number without its script and its separators: 1,500.25 and 1 500,25 are both ("1500", ("25",))."""

    whole: str
    rest: tuple[str, ...] = ()

    @property
    def value(self) -> Decimal:
        """A version such as 1.2.3 has the value NaN, which equals nothing. So has an endless row of digits."""
        text = ".".join([self.whole, *self.rest])
        return Decimal(text if len(self.rest) < 2 and len(text) < 25 else "NaN")

    @property
    def significant_digits(self) -> int:
        return len(self.whole.rstrip("0"))

    @property
    def may_be_in_words(self) -> bool:
        return not self.rest and (self.significant_digits < 2 or self.value in range(LARGEST_IN_WORDS + 1))


def number_problems(output: str, source: str) -> list[str]:
    """Name how the numbers differ. What a good translator might have written is not called lost or made up."""
    has_hours = bool(_TWELVE_HOURS.search(f"{source}\n{output}"))
    wanted, written = _Numbers(source, has_hours), _Numbers(output, has_hours)
    wanted.unmatched, written.unmatched = wanted.unmatched - written.unmatched, written.unmatched - wanted.unmatched
    wanted.match_cjk_numerals_of(written)
    written.match_cjk_numerals_of(wanted)
    lost, added = wanted.missing_from(written), written.missing_from(wanted)

    problems = [SIGN_CHANGED] if wanted.loses_a_sign_in(written) or written.loses_a_sign_in(wanted) else []
    if any(added or written.has_more_cjk_than(wanted) or not number.may_be_in_words for number in lost):
        problems.append(NUMBER_LOST)
    # The source may have had "twenty-five thousand" in words.
    if any(lost or wanted.has_more_cjk_than(written) or each.rest or each.significant_digits > 2 for each in added):
        problems.append(NUMBER_MADE_UP)
    if problems or lost:
        return problems or [NUMBER_IN_WORDS]
    is_swapped = any(pair[::-1] in written.pairs for pair in wanted.pairs - written.pairs)
    return [NUMBER_REWRITTEN] if wanted.unmatched or written.unmatched or is_swapped else []


def without_numbers_missing_from(output: str, source: str) -> str:
    """Return the source as it would be without the numbers that the output lacks."""
    written = {*map(_number, _NUMBER.finditer(output))}
    return " ".join(_NUMBER.sub(lambda match: match[0] if _number(match) in written else "", source).split())


class _Numbers:
    """The numbers of one side."""

    def __init__(self, text: str, has_hours: bool) -> None:
        text = re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text)
        text = _DOTTED_DATE.sub(lambda date: date[0].replace(".", "/"), text)  # its parts may change their order
        matches = [*_NUMBER.finditer(text)]
        numbers = [_on_a_clock(_number(match)) if has_hours else _number(match) for match in matches]
        self.unmatched, self.pairs = Counter(numbers), set(_PAIR.findall(text))
        self._runs = {number: _runs(match[0]) for number, match in zip(numbers, matches, strict=True)}
        self._cjk = [*_cjk_numerals(text)]
        in_cjk = [str(int(value)) for value, in_digits in self._cjk if not in_digits]
        self._all_runs = [*_runs(text), *in_cjk, *(map(_twelve_hour, _runs(text)) if has_hours else ())]
        starting_at = {match.start(): number for number, match in zip(numbers, matches, strict=True)}
        self._negative, self._perhaps_negative = (
            {starting_at[sign.end()] for sign in pattern.finditer(text) if sign.end() in starting_at}
            for pattern in (_MINUS, _PERHAPS_MINUS)
        )

    def loses_a_sign_in(self, other: "_Numbers") -> bool:
        return any(number in other._runs for number in self._negative - other._perhaps_negative)

    def match_cjk_numerals_of(self, other: "_Numbers") -> None:
        """Match 30 with 三十, 500,000 with 50万, and the 5 of "5 million" with 500万."""
        by_value = {number.value: number for number in self.unmatched}
        numerals, other._cjk = other._cjk, []
        for value, in_digits in numerals:
            found = [by_value[each] for each in _scaled_down(value) if each in by_value]
            if found and self.unmatched[found[0]] > 0:
                self.unmatched[found[0]] -= 1
                other.unmatched.subtract(in_digits)
            else:
                other._cjk.append((value, in_digits))
        self.unmatched, other.unmatched = +self.unmatched, +other.unmatched

    def has_more_cjk_than(self, other: "_Numbers") -> bool:
        """Compare the numerals that have no match. 一 does not count, since it is part of many words."""
        return sum(value > 1 for value, _ in self._cjk) > sum(value > 1 for value, _ in other._cjk)

    def missing_from(self, other: "_Numbers") -> list[Number]:
        """Return the unmatched numbers, but for those that the other side has in some other form."""
        runs, neighbours = set(other._all_runs), set(pairwise(other._all_runs))
        values = {number.value for number in other.unmatched}
        shortened = {short for number in other.unmatched for short in _short_forms(number)}

        def has_other_form(number: Number) -> bool:
            own = self._runs[number]
            is_punctuated = runs.issuperset(own) and neighbours.issuperset(pairwise(own))  # 5:30 and 5 h 30
            return is_punctuated or number.value in shortened or not values.isdisjoint(_short_forms(number))

        return [number for number in self.unmatched if number not in other._runs and not has_other_form(number)]


def _number(match: re.Match[str]) -> Number:
    whole = re.sub(r"\D", "", match["whole"]).lstrip("0") or "0"
    return Number(whole, tuple(re.findall(r"\d+", match["rest"].removesuffix(":00"))))


def _on_a_clock(number: Number) -> Number:
    """Write 17.00 as 5."""
    return Number(_twelve_hour(number.whole), () if number.rest == ("00",) else number.rest)


def _twelve_hour(hour: str) -> str:
    return str(int(hour) - 12) if hour in map(str, range(13, 25)) else hour


def _runs(text: str) -> list[str]:
    """Return the runs of digits. Only those after a decimal sign keep their leading zeros."""
    return [run if sign else run.lstrip("0") or "0" for sign, run in re.findall(r"((?<=\d)[.,])?(\d+)", text)]


def _scaled_down(value: Decimal) -> list[Decimal]:
    """Return a value, and what may stand for it before "thousand", "million" and so on."""
    return [value / 1000**power for power in range(5 if value >= SMALLEST_SCALED else 1)]


def _short_forms(number: Number) -> list[Decimal]:
    """Return the values that may stand for a number, such as 1.5 for "1,500" or "1.50", and 18 for the year 2018."""
    if (value := number.value).is_nan():
        return []
    if number.rest or not 1000 <= value < SMALLEST_SCALED:
        return _scaled_down(value)
    return [value, *[value / 1000] * bool(value % 1000), *[value % 100] * (1900 < value < 2100)]


def _cjk_numerals(text: str) -> Iterator[tuple[Decimal, list[Number]]]:
    """Yield the value of each numeral such as 二十五 or 1万2000, with the numbers in it that are written in digits."""
    for numeral in _CJK_NUMERAL.finditer(text):
        if numeral[0].isascii():
            continue
        terms, digits = list[tuple[int, Decimal]](), None
        for part in _CJK_PART.finditer(numeral[0]):
            if part["digits"]:
                digits = Decimal("".join(_CJK_DIGITS.get(char, char) for char in part[0] if char != ","))
                continue
            power = _CJK_POWERS[part[0]]
            smaller = [value for own, value in terms if own < power] + ([] if digits is None else [digits])
            terms = [term for term in terms if term[0] >= power] + [(power, Decimal(sum(smaller) or 1).scaleb(power))]
            digits = None
        yield sum((value for _, value in terms), digits or Decimal(0)), [*map(_number, _NUMBER.finditer(numeral[0]))]
