"""regraft's JSON files. Each kind has a format number of its own, so that one can change without the others."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar, cast

from regraft.base.errors import InputError
from regraft.base.storage import write_text

Record = dict[str, Any]
Content = TypeVar("Content", bound=Mapping[str, Any])


@dataclass(frozen=True)
class RecordFile(Generic[Content]):
    """A kind of stored file. `folder / file` is its path."""

    name: str
    format: int = 1
    upgrades: Mapping[int, Callable[[Record], Record]] = field(default_factory=dict)
    """For each older format, the function that turns a record of it into the next format."""

    def __fspath__(self) -> str:
        return self.name

    def named(self, name: str) -> Self:
        return replace(self, name=name)

    def read(self, folder: Path) -> Content:
        path = folder / self.name
        try:
            return self.upgraded(json.loads(path.read_bytes()), path)
        except ValueError:
            raise InputError(f"{path} is damaged. Delete its folder and run again.") from None

    def write(self, folder: Path, record: Content) -> None:
        write_text(folder / self.name, json.dumps(self.stamped(record), ensure_ascii=False, indent=2) + "\n")

    def stamped(self, record: Content) -> Record:
        return {"format": self.format, **record}

    def upgraded(self, record: Record, path: Path) -> Content:
        """Return a record that was read from `path` in the present format, without its number."""
        if (stored := record.pop("format")) > self.format:
            raise InputError(
                f"{path} has format {stored}, and this regraft reads up to {self.format}. Upgrade regraft."
            )
        for older in range(stored, self.format):
            record = self.upgrades[older](record)
        return cast(Content, record)
