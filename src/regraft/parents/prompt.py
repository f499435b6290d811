"""What surrounds a text when a model reads it. Training, scoring and translating all get it from the model's family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

Ids = list[int]


class Tokenizer(Protocol):
    max_length: int
    unknown: int | None
    """The id of the target's unknown piece."""
    ids: Mapping[str, int]
    """The id of each piece of the source."""
    end_length: int
    """So many ids follow the text of a source."""
    needs_instruction: bool
    """The model is a general language model, and must be told in words what to do with a source."""

    def encode(self, text: str, side: str = "source") -> Ids:
        """Return the ids of one side's text, with the special tokens or the chat template around it."""

    def decode(self, ids: Ids, side: str = "target") -> str:
        """Return the text of one side's ids, without special tokens."""


@dataclass(frozen=True)
class Prompt:
    """The prompt for one direction."""

    encode: Callable[[str], Ids]
    prefix: str = ""
    """The model's own text before every source, such as T5's task or a chat model's instruction."""
    tag: str | None = None
    """A corpus's tag, which follows the prefix."""
    source_token: int | None = None
    """This id replaces the language token with which the tokenizer starts a source."""
    target_token: int | None = None
    """The id that an output must start with, if the direction decides that."""

    def source_ids(self, text: str) -> Ids:
        """Return all that the model reads."""
        ids = self.encode(self.prefix + (f"{self.tag} " if self.tag else "") + text)
        return ids if self.source_token is None else [self.source_token, *ids[1:]]


def truncated(ids: Ids, max_length: int, end_length: int) -> Ids:
    """Cut the text of a long sentence, and keep the `end_length` ids that follow it."""
    return ids if len(ids) <= max_length else ids[: max_length - end_length] + ids[-end_length:]
