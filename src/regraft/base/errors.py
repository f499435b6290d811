"""The one error that users see without a traceback."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """A problem that the user can fix. The message names the file, line or key, and the remedy."""


def in_plain_words(error: BaseException) -> str | None:
    """Return the message of an error that the user can fix. Rust and C++ libraries report a full disk only as text."""
    if isinstance(error, InputError):
        return str(error)
    if full := re.search("No space left on device|Disk quota exceeded", str(error)):
        return f"The disk is full ({full[0]}). Free some space, and run the same command again."
    if "File too large" in str(error):
        return "A file is cut short at the size that the system allows. Raise `ulimit -f`, or write to another disk."
    return str(error) if isinstance(error, OSError) else None


def gist(error: BaseException) -> str:
    """Return the first sentence of another library's error."""
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")


@contextmanager
def refusing(problem: str, remedy: str) -> Iterator[None]:
    """Turn any failure of a library that reads a user's file into an InputError. Parsers share no narrower base."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{problem} ({gist(error)}). {remedy}") from None


def suggest(wrong: str, names: Iterable[str], otherwise: str) -> str:
    """Return a sentence that suggests the name nearest to a wrong one, or `otherwise` if none is near."""
    nearest = get_close_matches(wrong, list(names), n=1)
    return f"Did you mean {nearest[0]}?" if nearest else otherwise


def reasons(dropped: Mapping[str, int]) -> str:
    return f" (dropped: {', '.join(f'{count:,} {reason}' for reason, count in dropped.items())})" if dropped else ""
