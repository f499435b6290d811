"""Recognises what stands in for a missing sentence, such as the `<range>` of a Bible's merged verses."""

import re

FILLER = "filler for a missing side"
SIGNS = re.compile(r"[\W_]+|<[^\W\d]+>|\[[^\W\d]+\]")
"""Punctuation alone, or one word in brackets."""
WORDS = re.compile(r"(?i)n/a|nan|none|null|undefined|todo|tbd")
MIN_BYTES_BESIDE_SIGNS, MIN_BYTES_BESIDE_WORDS = 10, 20
"""A shorter text may really translate so: `percent` as `%`, and `Not applicable` as `N/A`."""


def is_filler(text: str, other_side: str) -> bool:
    """Tell whether `text` only holds the place of a translation of `other_side`."""
    if SIGNS.fullmatch(text):
        least = MIN_BYTES_BESIDE_SIGNS
    elif WORDS.fullmatch(text):
        least = MIN_BYTES_BESIDE_WORDS
    else:
        return False
    is_bracketed_too = text[0] in "<[" and other_side.startswith(text[0])  # as `[Music]` and `[Musique douce]` are
    return len(other_side.encode()) >= least and any(map(str.isalpha, other_side)) and not is_bracketed_too
