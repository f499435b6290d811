"""How protected spans, terms and matches are written for a model. Training and translating share it.

A child has learnt these forms, so none of them may change.
"""

MOST_SINGLES, MOST_PAIRS = 12, 6
BEFORE_MATCH = "||"


def stand_in(index: int) -> str:
    """Return the word that a model reads, and copies, in place of a sentence's span. `index` counts from 0.

    A space parts it from a letter, a digit or another stand-in, and none is added beside punctuation.
    """
    return f"X{index + 1}"


def single_piece(index: int) -> str:
    """Return what takes the place of `stand_in` for a child that has pieces of its own."""
    return f"<x{index + 1}/>"


def paired_pieces(index: int) -> tuple[str, str]:
    return f"<g{index + 1}>", f"</g{index + 1}>"


STAND_IN_PIECES = (
    *map(single_piece, range(MOST_SINGLES)),
    *(piece for index in range(MOST_PAIRS) for piece in paired_pieces(index)),
)


def lookalikes() -> dict[str, str]:
    """Return for each piece a text that a parent has learnt to copy, or to put around words. Its row starts as that.

    Each text has several pieces. With the row of a single one, the child would write the stand-in for that one.
    """
    like = {single_piece(index): f" {letter}{index % 9 + 1}" for index, letter in enumerate("XYZQWKJHVFGB")}
    for index, letter in enumerate("PRSTLM"):
        opening, closing = paired_pieces(index)
        like |= {opening: f" ( {letter}", closing: f") {letter}"}
    return like


def marked_term(source_term: str, target_term: str) -> str:
    """Return what a child that was taught terms reads in place of one. It writes the target term, inflected."""
    return f"[ {source_term} = {target_term} ]"


def with_match(source: str, translation: str) -> str:
    """Return what a child that was taught matches reads: its source, and the translation of a similar one."""
    return f"{source} {BEFORE_MATCH} {translation}"
