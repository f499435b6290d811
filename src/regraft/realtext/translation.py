"""What the translator gives back for one text."""

from typing import NamedTuple


class Translation(NamedTuple):
    text: str
    confidence: float
    """From 0 to 1. It ranks the outputs of one model, and is no probability of being right."""
    problems: tuple[str, ...] = ()
    """The checks that the text still fails, in a few words each."""
