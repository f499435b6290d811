"""What the translator gives back for one text."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from regraft.realtext.checks import is_doubt


class Translation(NamedTuple):
    text: str
    confidence: float
    """From 0 to 1. It ranks the outputs of one model, and is no probability of being right."""
    problems: tuple[str, ...] = ()
    """The checks that the text still fails, in a few words each."""

    @property
    def is_broken(self) -> bool:
        """Whether the text is known to be wrong, and not merely in doubt."""
        return not all(map(is_doubt, self.problems))


Translate = Callable[[list[str]], list[Translation]]


def combined(text: str, parts: Sequence[Translation]) -> Translation:
    """Return the translation of a whole. It has all the problems of its parts, and their mean confidence by length."""
    problems = tuple(dict.fromkeys(problem for part in parts for problem in part.problems))
    weights = [len(part.text) + 1 for part in parts]
    return Translation(text, fmean([part.confidence for part in parts], weights) if parts else 1.0, problems)
