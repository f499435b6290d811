"""How much a server takes on."""

from dataclasses import dataclass

from regraft.base.errors import InputError


@dataclass(frozen=True)
class Limits:
    characters: int = 20_000
    """In all the texts of one request."""
    queue: int = 200
    """Requests that have been read and checked, and are waiting or being translated."""
    texts: int = 1000
    """In one request."""
    arriving: int = 500
    """Requests whose bodies are being read. They may lack the key, so they have no place in the queue yet."""
    seconds_for_header: float = 5
    """From the start of a connection, or from its last answer."""
    seconds_to_send: float = 30
    """For a request's body."""

    def __post_init__(self) -> None:
        if min(self.characters, self.queue) < 1:
            raise InputError("--max-characters and --max-queue must be at least 1.")

    @property
    def body_bytes(self) -> int:
        """An escaped character takes up to 12 bytes, in JSON as in a form. The rest is for the other fields."""
        return 12 * self.characters + 16_000
