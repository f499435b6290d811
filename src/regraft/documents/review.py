"""Withholds the translations that are known to be broken, and tells the user which others need a look."""

import json
import logging
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from regraft.documents.document import Message
from regraft.realtext.translation import EXACT, IN_CONTEXT, NEAR, Translation

RANKING_START = b'{"line": '
"""Every list that `Review.ranking` gives starts so, unless it is empty."""
MATCHES = {IN_CONTEXT: "exact in context", EXACT: "exact", NEAR: "near"}

log = logging.getLogger(__name__)


class Reviewed(NamedTuple):
    file: str
    message: Message
    translation: Translation
    is_withheld: bool


class Review:
    """Flags and counts the translations that fail a check. With `keeps_all`, it also holds them all for `ranked`."""

    def __init__(self, keeps_all: bool) -> None:
        self._keeps_all, self._translated = keeps_all, 0
        self._matches: Counter[str] = Counter()
        self._flagged: Counter[tuple[str, ...]] = Counter()
        self.withheld: Counter[tuple[str, ...]] = Counter()
        """Counts the translations that were not delivered, by their problems."""
        self._kept: list[Reviewed] = []

    def delivered(self, file: str, withholds: bool, message: Message, translation: Translation) -> Translation | None:
        """Return the translation, or None if it is withheld."""
        if not message.text.strip():
            return translation
        is_withheld = withholds and translation.is_broken
        if self._keeps_all:
            self._kept.append(Reviewed(file, message, translation, is_withheld))
        place, problems = f"{file}, line {message.line}", translation.problems
        if is_withheld:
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

    def ranked(self) -> list[Reviewed]:
        """Return the broken translations, the flagged, and the rest by rising confidence."""

        def rank(each: Reviewed) -> tuple[bool, bool, float]:
            return not each.translation.is_broken, not each.translation.problems, each.translation.confidence

        return sorted(self._kept, key=rank)

    def ranking(self, names_files: bool) -> bytes:
        """Return a line of JSON for each of `ranked`."""
        records = (
            {"line": message.line}
            | ({"file": file} if names_files else {})
            | {"confidence": round(new.confidence, 4), "problems": new.problems}
            | {
                key: value
                for key, value in {"withheld": withheld, "match": new.match, "label": new.label}.items()
                if value
            }
            | {"source": message.text, "target": new.text}
            for file, message, new, withheld in self.ranked()
        )
        return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()


def _with_problems(translations: Counter[tuple[str, ...]], outcome: str) -> str:
    problems = Counter(problem for each in translations.elements() for problem in each)
    return f"{translations.total():,} {outcome}" + (f" ({_counts(problems)})" if problems else "")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
