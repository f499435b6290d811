"""The page on which a reviewer finds the doubtful translations first."""

from collections import Counter
from collections.abc import Sequence

from regraft.base.records import Record
from regraft.documents.review import Reviewed
from regraft.realtext.glossary import Glossary, uses_term
from regraft.realtext.labels import LABELS
from regraft.realtext.memory import Memory
from regraft.realtext.translation import NEAR
from regraft.reports.pages import render

MOST_ROWS = 5000
TITLE = b"<title>Translations to review"


def review_page(ranked: Sequence[Reviewed], memory: Memory, glossary: Glossary) -> bytes:
    labels = Counter(each.translation.label for each in ranked)
    rows = [_row(each, memory, glossary) for each in ranked[:MOST_ROWS]]
    counts = {label: labels[label] for label in reversed(LABELS) if labels[label]}
    return render("review.html", rows=rows, total=len(ranked), labels=counts).encode(errors="replace")


def _row(reviewed: Reviewed, memory: Memory, glossary: Glossary) -> Record:
    """A near match is shown to the reviewer even where the model has not read it."""
    source, new = reviewed.message.text, reviewed.translation
    terms = [
        (source[term.start : term.end], term.targets[0], any(uses_term(new.text, each) for each in term.targets))
        for term in glossary.find(source)
    ]
    return {**reviewed._asdict(), "terms": terms, "near": memory.near(source) if new.match in ("", NEAR) else None}
