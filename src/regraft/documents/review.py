"""Tells the user which translations need a look."""

import json
import logging
from collections import Counter
from collections.abc import Mapping

from regraft.documents.document import Message
from regraft.realtext.translation import Translation

log = logging.getLogger(__name__)


class Review:
    """Flags and counts the translations that fail a check. With `keeps_all`, it also holds them all for `ranking`."""

    def __init__(self, file: str, keeps_all: bool) -> None:
        self._file, self._keeps_all = file, keeps_all
        self._translated = self._flagged = 0
        self._problems: Counter[str] = Counter()
        self._kept: list[tuple[Message, Translation]] = []

    def add(self, message: Message, translation: Translation) -> None:
        if not message.text.strip():
            return
        self._translated += 1
        if translation.problems:
            self._flagged += 1
            self._problems.update(translation.problems)
            log.warning("%s, line %d: %s", self._file, message.line, ", ".join(translation.problems))
        if self._keeps_all:
            self._kept.append((message, translation))

    def summary(self, skipped: Mapping[str, int]) -> str:
        problems = f" ({_counts(self._problems)})" if self._problems else ""
        left = f"; left as they were: {_counts(skipped)}" if skipped else ""
        return f"{self._translated:,} translated, {self._flagged:,} flagged{problems}{left}"

    def ranking(self) -> bytes:
        """Return a line of JSON for each translation: the flagged ones first, and then by rising confidence."""
        ranked = sorted(self._kept, key=lambda pair: (not pair[1].problems, pair[1].confidence))
        records = (
            {"line": line, "confidence": round(confidence, 4), "problems": problems, "source": source, "target": text}
            for (line, source, _), (text, confidence, problems) in ranked
        )
        return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
