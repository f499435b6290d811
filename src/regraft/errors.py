"""The one error that users see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something that the user can mend. The message names the file, line or key, and the remedy."""


def gist(error: BaseException) -> str:
    """The first sentence of another library's error."""
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")


def suggest(wrong: str, names: Iterable[str], otherwise: str) -> str:
    """The sentence that ends a message about a name: the nearest right one, if any is near."""
    nearest = get_close_matches(wrong, list(names), n=1)
    return f"Did you mean {nearest[0]}?" if nearest else otherwise
