"""What translating real text needs of a model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Hypothesis(NamedTuple):
    text: str
    log_probability: float
    """The mean over its pieces."""
    finished: bool = True
    """This is false if it reached the length limit."""
    has_unknown: bool = False
    """The model wrote its unknown piece, which `text` lacks: t5-small has no piece for the Ö of Öffnen."""


class SentenceTranslator(Protocol):
    def translate(self, sentences: Sequence[str], *, no_repeats: bool = False) -> list[list[Hypothesis]]:
        """Return each sentence's hypotheses, the best first."""

    def score(self, sentence: str, outputs: Sequence[str]) -> list[float]:
        """Return the log-probability of each output."""

    def can_read(self, char: str) -> bool: ...

    def fits(self, sentence: str) -> bool: ...
