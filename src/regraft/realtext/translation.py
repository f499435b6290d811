"""What the translator is asked for one text, and what it gives back."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from regraft.realtext.checks import is_doubt
from regraft.realtext.syntax import PLAIN, Syntax

IN_CONTEXT, EXACT, NEAR = "in context", "exact", "near"


class Request(NamedTuple):
    """A text with what its file says about it."""

    text: str
    syntax: Syntax = PLAIN
    context: str = ""
    """It decides between several exact matches."""


class Approved(NamedTuple):
    """A pair of a translation memory."""

    source: str
    target: str
    context: str = ""
    """What tells it from other messages with this source: a `msgctxt`, a plural form or a key."""


class Translation(NamedTuple):
    text: str
    confidence: float
    """From 0 to 1. It ranks the outputs of one model, and is no probability of being right."""
    problems: tuple[str, ...] = ()
    """The checks that the text still fails, in a few words each."""
    match: str = ""
    """How the memory was used: a match is `exact`, exact and `in context` too, or `near`."""
    was_retried: bool = False
    """Whether the first search for one of its sentences gave no output that passed the checks, so more was tried."""
    label: str = ""
    """`likely usable`, `check` or `rewrite`, from a child whose confidence was calibrated."""

    @property
    def is_broken(self) -> bool:
        """Whether the text is known to be wrong, and not merely in doubt."""
        return not all(map(is_doubt, self.problems))


Translate = Callable[[Sequence[str | Request]], list[Translation]]


def combined(text: str, parts: Sequence[Translation]) -> Translation:
    """Return the translation of a whole. It has all the problems of its parts, and their mean confidence by length."""
    problems = tuple(dict.fromkeys(problem for part in parts for problem in part.problems))
    weights = [len(part.text) + 1 for part in parts]
    confidence = fmean([part.confidence for part in parts], weights) if parts else 1.0
    match = NEAR if any(part.match for part in parts) else ""
    return Translation(text, confidence, problems, match, any(part.was_retried for part in parts))
