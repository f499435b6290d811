"""Measures what chrF barely sees, and a translator minds most: lost placeholders, unused terms and loops."""

from collections import Counter
from collections.abc import Sequence
from typing import NotRequired, TypedDict

from regraft.realtext.checks import is_loop
from regraft.realtext.glossary import uses_term
from regraft.realtext.spans import SYNTAX_KINDS, find_spans

Terms = Sequence[Sequence[str]]
"""For each term of a source, the translations that the glossary allows."""


class Measures(TypedDict):
    """The shares are from 0 to 100, or None where there is nothing to keep."""

    placeholders: int
    """The sources have this many placeholders, inline tags and code spans."""
    placeholders_kept: float | None
    messages: NotRequired[int]
    """So many of the sources have some."""
    messages_kept: NotRequired[float | None]
    """The share of their outputs that have them all, and no others."""
    terms: int
    terms_kept: float | None
    loops: float
    """The share of the outputs that repeat themselves."""


def measure(sources: Sequence[str], outputs: Sequence[str], terms: Sequence[Terms] = ()) -> Measures:
    """`terms` has an entry for each source, or none without a glossary."""
    wanted = [_placeholders(source) for source in sources]
    total = sum(counts.total() for counts in wanted)
    both = [(counts, _placeholders(output)) for counts, output in zip(wanted, outputs, strict=True) if counts]
    kept = sum((counts & written).total() for counts, written in both)
    is_used = [
        any(uses_term(output, target) for target in targets)
        for output, in_source in zip(outputs, terms, strict=False)
        for targets in in_source
    ]
    return {
        "placeholders": total,
        "placeholders_kept": 100 * kept / total if total else None,
        "messages": len(both),
        "messages_kept": 100 * sum(counts == written for counts, written in both) / len(both) if both else None,
        "terms": len(is_used),
        "terms_kept": 100 * sum(is_used) / len(is_used) if is_used else None,
        "loops": 100 * sum(map(is_loop, outputs, sources)) / len(outputs),
    }


def _placeholders(text: str) -> Counter[str]:
    return Counter(span.text for span in find_spans(text) if span.kind in SYNTAX_KINDS and span.kind != "choice")
