"""How much a server takes on."""

from dataclasses import dataclass

from regraft.base.errors import InputError


@dataclass(frozen=True)
class Limits:
    characters: int = 20_000
    """In all the texts of one request."""
    queue: int = 200
    """Requests that are being read, are waiting or are being translated."""
    texts: int = 1000
    """In one request."""
    seconds_to_send: float = 30
    """For a request's body, so that a stalled client gives its place in the queue back."""

    def __post_init__(self) -> None:
        if min(self.characters, self.queue) < 1:
            raise InputError("--max-characters and --max-queue must be at least 1.")

    @property
    def body_bytes(self) -> int:
        """An escaped character takes up to 12 bytes, in JSON as in a form. The rest is for the other fields."""
        return 12 * self.characters + 16_000
