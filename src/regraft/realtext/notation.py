"""How protected spans and terms are written for a model. Training and translating share it."""


def stand_in(index: int) -> str:
    """Return the word that a model reads, and copies, in place of a sentence's span. `index` counts from 0.

    A space parts it from a letter, a digit or another stand-in, and none is added beside punctuation.
    """
    return f"X{index + 1}"


def marked_term(source_term: str, target_term: str) -> str:
    """Return what a child that was taught terms reads in place of one. It writes the target term, inflected."""
    return f"[ {source_term} = {target_term} ]"
