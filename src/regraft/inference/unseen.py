"""Scores a set without the sentences that the model has seen in training, and counts those."""

from collections.abc import Collection, Sequence
from typing import NotRequired, TypeVar, cast

from regraft.inference import metrics
from regraft.inference.metrics import Estimates, References, Scores

Item = TypeVar("Item")


class UnseenScores(Scores):
    """The scores and `sentences` are those of the unseen sentences. Where there is none, each score is None."""

    seen: int
    """This many further sentences were left out."""
    seen_lines: list[int]
    """Their places in the set, counted from 1."""
    with_seen: NotRequired[Estimates]
    """The scores of the whole set, which flatter the model. They are missing where no sentence was left out."""


def score_unseen(
    outputs: Sequence[str],
    references: References,
    seen_lines: Collection[int],
    *,
    bleu_tokenizer: str | None = None,
    wanted: Collection[str] = (),
) -> UnseenScores:
    bleu_tokenizer = bleu_tokenizer or metrics.bleu_tokenizer_for(references[0])
    whole = metrics.score(outputs, references, bleu_tokenizer=bleu_tokenizer, wanted=wanted)
    if not seen_lines:
        return cast(UnseenScores, {**whole, "seen": 0, "seen_lines": []})
    unseen, *unseen_references = (without_lines(texts, seen_lines) for texts in (outputs, *references))
    if unseen:
        scores = metrics.score(unseen, unseen_references, bleu_tokenizer=bleu_tokenizer, wanted=wanted)
    else:
        scores = cast(Scores, whole | dict.fromkeys(whole["intervals"]) | {"intervals": {}, "sentences": 0})
    return {**scores, "seen": len(seen_lines), "seen_lines": sorted(seen_lines), "with_seen": metrics.estimates(whole)}


def without_lines(items: Sequence[Item], lines: Collection[int]) -> list[Item]:
    """Leave out the items at these places, counted from 1."""
    left_out = set(lines)
    return [item for line, item in enumerate(items, 1) if line not in left_out]
