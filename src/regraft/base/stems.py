"""The code knows each scored set by its stem: `test`, `test.NAME`, `dev` or `dev.NAME`.

Stored records group the sets under four keys instead, and only this module converts between the two.
"""

from collections.abc import Mapping
from typing import Generic, TypedDict, TypeVar, cast

Entry = TypeVar("Entry")


class Splits(TypedDict, Generic[Entry], total=False):
    """The first test set and the first dev set stand alone, and the further ones are keyed by name."""

    test: Entry
    tests: dict[str, Entry]
    dev: Entry
    devs: dict[str, Entry]


def is_dev(stem: str) -> bool:
    return stem.partition(".")[0] == "dev"


def by_stem(splits: Splits[Entry]) -> dict[str, Entry]:
    """Return the entry of each set in a record, with the test sets first."""
    entries: dict[str, Entry] = {}
    for split, first, further in (
        ("test", splits.get("test"), splits.get("tests", {})),
        ("dev", splits.get("dev"), splits.get("devs", {})),
    ):
        entries |= {split: first} if first else {}
        entries |= {f"{split}.{name}": entry for name, entry in further.items()}
    return entries


def by_split(entries: Mapping[str, Entry]) -> Splits[Entry]:
    """Group entries by stem as a record holds them. It has `tests` even where there is no further test set."""
    first: dict[str, Entry] = {}
    further: dict[str, dict[str, Entry]] = {"tests": {}}
    for stem, entry in entries.items():
        split, _, name = stem.partition(".")
        if name:
            further.setdefault(f"{split}s", {})[name] = entry
        else:
            first[split] = entry
    return cast(Splits[Entry], first | further)
