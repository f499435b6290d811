"""The one error that users see without a traceback."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class InputError(Exception):
    """Something that the user can mend. The message names the file, line or key, and the remedy."""


def in_plain_words(error: BaseException) -> str | None:
    """The message for an error that the user can mend. Libraries in other languages have a full disk only as text."""
    if isinstance(error, InputError):
        return str(error)
    if full := re.search("No space left on device|Disk quota exceeded", str(error)):
        return f"The disk is full ({full[0]}). Free some space, and run the same command again."
    return str(error) if isinstance(error, OSError) else None


def gist(error: BaseException) -> str:
    """The first sentence of another library's error."""
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")


def suggest(wrong: str, names: Iterable[str], otherwise: str) -> str:
    """The sentence that ends a message about a name: the nearest right one, if any is near."""
    nearest = get_close_matches(wrong, list(names), n=1)
    return f"Did you mean {nearest[0]}?" if nearest else otherwise


def reasons(dropped: Mapping[str, int]) -> str:
    return f" (dropped: {', '.join(f'{count:,} {reason}' for reason, count in dropped.items())})" if dropped else ""
