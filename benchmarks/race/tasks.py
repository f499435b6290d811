"""The tasks of the race, and the plain command for each."""

import sys
from pathlib import Path
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.config.compose import compose_translation
from regraft.formats.text import open_bytes
from regraft.planning.graph import Step
from regraft.workflow.plan import plan

NAME = "race"


class Task(NamedTuple):
    corpus: str
    source_lang: str
    target_lang: str
    prefix: str
    """A user of the Trainer puts this before each source."""
    title: str
    largest_batch: int | None = None
    """The Trainer gets at most this many pairs at a time. With 54 of Python's docs it needs more than 24 GB."""
    root: Path = Path()
    """The folder of the corpora."""
    parent: str = ""

    def write_texts(self, folder: Path) -> None:
        """Give the peers their text, uncompressed."""
        folder.mkdir(parents=True, exist_ok=True)
        for split in ("train", "dev"):
            for side, language in {"source": self.source_lang, "target": self.target_lang}.items():
                if not (path := next((self.root / self.corpus).glob(f"{split}.{language}*"), None)):
                    raise InputError(f"{self.root / self.corpus} has no {split}.{language}. See docs/measurements.md.")
                with open_bytes(path) as file:
                    (folder / f"{split}.{side}").write_bytes(file.read())

    def command(self, results: Path) -> list[str]:
        return [sys.executable, "-m", "regraft", "run", "--results", str(results), *self._overrides()]

    def train_step(self, results: Path) -> Step:
        return plan(compose_translation(self._overrides()), results)["train"]

    def _overrides(self) -> list[str]:
        values = {f"data.{split}.path": str(self.root / self.corpus / split) for split in ("train", "dev", "test")}
        values |= {"data.source_lang": self.source_lang, "data.target_lang": self.target_lang}
        return [f"{key}='{value}'" for key, value in (values | {"parent.model": self.parent, "name": NAME}).items()]


TASKS = {
    task.corpus: task
    for task in [
        Task("multi30k", "en", "cs", "translate English to Czech: ", "A new language: Multi30k, to Czech"),
        Task("pydocs-en-fr", "en", "fr", "translate English to French: ", "A new domain: Python's docs, to French", 16),
    ]
}
