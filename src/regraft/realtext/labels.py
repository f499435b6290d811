"""Turns a translation's confidence into advice for its reviewer, by limits that were measured on dev."""

from collections.abc import Sequence
from itertools import accumulate
from typing import TypedDict

from regraft.realtext.translation import EXACT, IN_CONTEXT, Translation

USABLE, CHECK, REWRITE = LABELS = "likely usable", "check", "rewrite"
USABLE_CHRF, REWRITE_CHRF = 80, 50
"""Against its reference, a usable translation has at least the first chrF, and one to rewrite less than the second."""
FEWEST_SENTENCES = 50


class Limits(TypedDict):
    usable: float
    """From this confidence on, a translation without a problem is likely usable."""
    rewrite: float
    """Below this one, it is to be rewritten."""


def label_of(translation: Translation, limits: Limits) -> str:
    if translation.match in (EXACT, IN_CONTEXT):
        return CHECK if translation.problems else USABLE
    if translation.is_broken or translation.confidence < limits["rewrite"]:
        return REWRITE
    return USABLE if translation.confidence >= limits["usable"] and not translation.problems else CHECK


def right_label(chrf: float) -> str:
    return USABLE if chrf >= USABLE_CHRF else CHECK if chrf >= REWRITE_CHRF else REWRITE


def calibrate(confidences: Sequence[float], chrfs: Sequence[float]) -> Limits | None:
    """Return the limits that put the most translations on the right side, or None if they are too few."""
    if len(confidences) < FEWEST_SENTENCES:
        return None
    ranked = sorted(zip(confidences, chrfs, strict=True))

    def limit(least_chrf: float) -> float:
        gains = [0, *accumulate(1 if chrf < least_chrf else -1 for _, chrf in ranked)]
        return [0.0, *(confidence for confidence, _ in ranked[1:]), 1.01][gains.index(max(gains))]

    usable = limit(USABLE_CHRF)
    return {"usable": round(usable, 4), "rewrite": round(min(usable, limit(REWRITE_CHRF)), 4)}
