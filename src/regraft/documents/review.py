"""Withholds the translations that are known to be broken, and tells the user which others need a look."""

import json
import logging
from collections import Counter
from collections.abc import Mapping

from regraft.documents.document import Message
from regraft.realtext.translation import EXACT, IN_CONTEXT, NEAR, Translation

RANKING_START = b'{"line": '
"""Every list that `Review.ranking` gives starts so, unless it is empty."""
MATCHES = {IN_CONTEXT: "exact in context", EXACT: "exact", NEAR: "near"}

log = logging.getLogger(__name__)


class Review:
    """Flags and counts the translations that fail a check. With `keeps_all`, it also holds them all for `ranking`."""

    def __init__(self, file: str, withholds: bool, keeps_all: bool) -> None:
        self._file, self._withholds, self._keeps_all = file, withholds, keeps_all
        self._translated = 0
        self._matches: Counter[str] = Counter()
        self._flagged: Counter[tuple[str, ...]] = Counter()
        self.withheld: Counter[tuple[str, ...]] = Counter()
        """Counts the translations that were not delivered, by their problems."""
        self._kept: list[tuple[Message, Translation]] = []

    def delivered(self, message: Message, translation: Translation) -> Translation | None:
        """Return the translation, or None if it is withheld."""
        if not message.text.strip():
            return translation
        if self._keeps_all:
            self._kept.append((message, translation))
        place, problems = f"{self._file}, line {message.line}", translation.problems
        if self._is_withheld(translation):
            self.withheld[problems] += 1
            log.warning("%s: withheld: %s", place, ", ".join(problems))
            return None
        self._translated += 1
        self._matches[translation.match] += 1
        if problems:
            self._flagged[problems] += 1
            log.warning("%s: %s", place, ", ".join(problems))
        return translation

    def summary(self, skipped: Mapping[str, int]) -> str:
        withheld = f", {_with_problems(self.withheld, 'withheld')}" if self.withheld else ""
        left = f"; left as they were: {_counts(skipped)}" if any(skipped.values()) else ""
        matches = _counts({title: self._matches[kind] for kind, title in MATCHES.items()})
        reused = f"; from the memory: {matches}" if matches else ""
        return f"{self._translated:,} translated, {_with_problems(self._flagged, 'flagged')}{withheld}{reused}{left}"

    def ranking(self) -> bytes:
        """Return a line of JSON for each translation: the broken, the flagged, and the rest by rising confidence."""
        ranked = sorted(self._kept, key=lambda pair: (not pair[1].is_broken, not pair[1].problems, pair[1].confidence))
        records = (
            {"line": message.line, "confidence": round(new.confidence, 4), "problems": new.problems}
            | ({"withheld": True} if self._is_withheld(new) else {})
            | ({"match": new.match} if new.match else {})
            | {"source": message.text, "target": new.text}
            for message, new in ranked
        )
        return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()

    def _is_withheld(self, translation: Translation) -> bool:
        return self._withholds and translation.is_broken


def _with_problems(translations: Counter[tuple[str, ...]], outcome: str) -> str:
    problems = Counter(problem for each in translations.elements() for problem in each)
    return f"{translations.total():,} {outcome}" + (f" ({_counts(problems)})" if problems else "")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
