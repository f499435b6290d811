"""Measures what chrF barely sees, and a translator minds most: lost placeholders, unused terms and loops."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

from regraft.realtext.checks import is_loop
from regraft.realtext.glossary import uses_term
from regraft.realtext.spans import find_spans

Terms = Sequence[Sequence[str]]
"""For each term of a source, the translations that the glossary allows."""


class Measures(TypedDict):
    """The shares are from 0 to 100, or None where there is nothing to keep."""

    placeholders: int
    """The sources have this many placeholders and inline tags."""
    placeholders_kept: float | None
    terms: int
    terms_kept: float | None
    loops: float
    """The share of the outputs that repeat themselves."""


def measure(sources: Sequence[str], outputs: Sequence[str], terms: Sequence[Terms] = ()) -> Measures:
    """`terms` has an entry for each source, or none without a glossary."""
    wanted = [_placeholders(source) for source in sources]
    total = sum(counts.total() for counts in wanted)
    kept = sum((counts & _placeholders(output)).total() for counts, output in zip(wanted, outputs, strict=True))
    is_used = [
        any(uses_term(output, target) for target in targets)
        for output, in_source in zip(outputs, terms, strict=False)
        for targets in in_source
    ]
    return {
        "placeholders": total,
        "placeholders_kept": 100 * kept / total if total else None,
        "terms": len(is_used),
        "terms_kept": 100 * sum(is_used) / len(is_used) if is_used else None,
        "loops": 100 * sum(map(is_loop, outputs, sources)) / len(outputs),
    }


def _placeholders(text: str) -> Counter[str]:
    return Counter(span.text for span in find_spans(text) if span.kind in ("placeholder", "tag"))
