"""The sentences of dev and test, which no reversed, monolingual or generated text may hold on either side."""

from collections.abc import Iterable
from pathlib import Path

from regraft.base.equal_text import fold
from regraft.corpus.store import StoredSet, untagged_records

HELD_OUT = "in dev or test"


class HeldOut:
    def __init__(self, corpus: Path, parts: Iterable[StoredSet]) -> None:
        """Read every side and reference of those `parts` that are not for training."""
        parts = list(parts)
        self._texts = {
            fold(text)
            for part in parts
            if part.stem != "train"
            for record in untagged_records(corpus, part, parts)
            for text in (record["source"], record["target"], *record.get("references", ()))
        } - {""}

    def reason_to_drop(self, *texts: str) -> str:
        """Return `HELD_OUT` if dev or test has one of the texts, and else ""."""
        return HELD_OUT if any(fold(text) in self._texts for text in texts) else ""
