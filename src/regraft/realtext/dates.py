"""Tells a message that is the pattern of a date or a time. Each of its letters is syntax."""

import re

FIELD = re.compile(r"([yYMLdDEHhkKmsSaAzZFjigP])\1*|Do|jS|(?=.*(?:yy|YY|MM|HH))[yYMdDEHhmsSTZ]+")
LITERAL = re.compile(r"'[^']{1,20}'|\[[^\[\]]{1,20}\]")
STRFTIME = re.compile(r"%[-_0^EO]?[aAbBcCdDeFgGhHIjklmMpPrRSTuUVwWxXyYzZ]")
ONLY_STRFTIME = re.compile(r"%[-_0^EO]?[AbBHIjklmMRTyYzZ]")
WORD = re.compile(r"[^\W\d_]+")


def is_date_pattern(text: str) -> bool:
    """Tell patterns such as `MMM d, yyyy`, `Y-m-d` and `%b %e at %H:%M` from texts such as `mm` and `A to Z`."""
    if len(STRFTIME.findall(text)) > 1 and ONLY_STRFTIME.search(text):
        return all(len(word) <= 2 for word in WORD.findall(STRFTIME.sub(" ", text)))
    fields = WORD.findall(LITERAL.sub(" ", text))
    return "{" not in text and sum(map(len, fields)) > 2 and all(map(FIELD.fullmatch, fields))
