"""What surrounds a text when a model reads it. A family makes the prompt, and whatever translates or scores uses it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol


class SourceTokenizer(Protocol):
    @property
    def ids(self) -> Mapping[str, int]:
        """The id of each piece of the source."""

    def encode(self, text: str) -> list[int]:
        """Return a source's ids, with the special tokens that the tokenizer adds."""


@dataclass(frozen=True)
class Prompt:
    """The prompt of an encoder-decoder, for one direction."""

    encode: Callable[[str], list[int]]
    prefix: str = ""
    """The model's own text before every source, such as T5's task."""
    tag: str | None = None
    """A corpus's tag, which follows the prefix."""
    source_token: int | None = None
    """This id replaces the language token with which the tokenizer starts a source."""
    target_token: int | None = None
    """The id that an output must start with, if the direction decides that."""

    def source_ids(self, text: str) -> list[int]:
        ids = self.encode(self.prefix + (f"{self.tag} " if self.tag else "") + text)
        return ids if self.source_token is None else [self.source_token, *ids[1:]]
