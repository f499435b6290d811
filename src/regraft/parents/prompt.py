"""What surrounds a text when a model reads it. Training, scoring and translating all get it from the model's family."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

Ids = list[int]


class Tokenizer(Protocol):
    max_length: int
    unknown: int | None
    """The id of the target's unknown piece."""
    ids: Mapping[str, int]
    """The id of each piece of the source."""

    def encode(self, text: str, side: str = "source") -> Ids:
        """Return the ids of one side's text, with the special tokens that the tokenizer adds."""

    def decode(self, ids: Ids, side: str = "target") -> str:
        """Return the text of one side's ids, without special tokens."""


@dataclass(frozen=True)
class Prompt:
    """The prompt of an encoder-decoder, for one direction. A family with another form overrides `source_ids`."""

    encode: Callable[[str], Ids]
    prefix: str = ""
    """The model's own text before every source, such as T5's task."""
    tag: str | None = None
    """A corpus's tag, which follows the prefix."""
    source_token: int | None = None
    """This id replaces the language token with which the tokenizer starts a source."""
    target_token: int | None = None
    """The id that an output must start with, if the direction decides that."""

    def source_ids(self, text: str, context: Sequence[str] = ()) -> Ids:
        """Return all that the model reads. This prompt leaves out the `context`: its models were trained without."""
        ids = self.encode(self.prefix + (f"{self.tag} " if self.tag else "") + text)
        return ids if self.source_token is None else [self.source_token, *ids[1:]]
