"""How a config key is declared: its meaning, its limits, its default, and whether it counts for a step's key."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

Auto = Literal["auto"]
"""The value of a number that regraft is to find."""


@dataclass(frozen=True)
class Allowed:
    """The values that a key takes, in words and as a test."""

    words: str
    test: Callable[[Any], object]
    choices: tuple[str, ...] = ()


def one_of(*choices: str) -> Allowed:
    return Allowed("one of " + ", ".join(choices), lambda value: value in choices, choices)


def some_of(*choices: str) -> Allowed:
    return Allowed("a list from " + ", ".join(choices), lambda values: set(values) <= set(choices), choices)


def between(low: float, high: float) -> Allowed:
    return Allowed(f"from {low} to {high}", lambda value: low <= value <= high)


def at_least(low: float) -> Allowed:
    return Allowed(f"at least {low}", lambda value: low <= value < 2**63)


POSITIVE = Allowed("above 0", lambda value: 0 < value < 2**63)
SHARE = Allowed("at least 0 and below 1", lambda value: 0 <= value < 1)
SIZE = Allowed("a whole count, or a share between 0 and 1", lambda size: size > 0 and (size < 1 or size % 1 == 0))
LANGUAGE = Allowed("a code such as en or pt-BR", re.compile(r"\w[\w@-]{0,49}").fullmatch)
FOLDER_NAME = Allowed(
    "a folder's name of up to 200 bytes, with no slash and no dot in front",
    lambda name: re.fullmatch(r"[^./\\][^/\\]*", name) and name.isprintable() and len(name.encode()) <= 200,
)


def setting(
    meaning: str,
    allowed: Allowed | None = None,
    *,
    default: Any = None,
    counts: bool = True,
    names: Literal["file", "model"] | None = None,
) -> Any:
    """Declare a config key, which is unset unless it has a `default`.

    A key that does not count changes the result by rounding at most, and so reruns nothing. A key that
    `names` a file or a model is one whose path another rule of a user's workflow may make.
    """
    return field(default=default, metadata={"meaning": meaning, "allowed": allowed, "counts": counts, "names": names})
