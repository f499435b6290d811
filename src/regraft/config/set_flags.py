"""Gives each of the paths after `--train`, `--dev` or `--test` a set of its own in the config."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from regraft.config.data_schema import HUB, SPLITS

FURTHER_SETS = {"data.train": "data.corpora", "data.dev": "data.devs", "data.test": "data.tests"}
"""For the key that takes a flag's first path, the section that takes the others."""
COMPRESSED = r"(?i:\.(?:gz|bz2|xz|zst|zip))?"
RESERVED_NAMES = (*SPLITS, "parent", "where")
LONGEST_NAME = 40


def further_sets(key: str, paths: Sequence[str], values: Mapping[str, Any], given: Collection[str]) -> dict[str, str]:
    """Return the paths after the first, each under a new key such as `data.corpora.NAME`.

    `values` is the rest of the config by dotted key, and `given` are the keys that stand on the command line.
    """
    languages = [str(values.get(f"data.{side}_lang")) for side in ("source", "target")]
    by_identity: dict[str, str] = {}
    for path in paths:
        by_identity.setdefault(_identity(path, languages), path)
    section, sets = FURTHER_SETS[key], dict[str, str]()
    # A name that only the command line has given keys, and no path, is meant for one of these sets.
    taken = {
        known.split(".")[2]
        for known in values
        if known.startswith(f"{section}.") and (known not in given or known.count(".") == 2 or known.endswith(".path"))
    }
    for path, name in list(zip(by_identity.values(), _names(by_identity.values(), languages), strict=True))[1:]:
        numbered = chain([name], (f"{name}-{number}" for number in count(2)))
        taken.add(unused := next(name for name in numbered if name not in taken and name not in RESERVED_NAMES))
        sets[f"{section}.{unused}"] = path
    return sets


def _identity(path: str, languages: Sequence[str]) -> str:
    """Equal for two paths that name the same pairs, as a stem and each of its two line-aligned files do."""
    return path if path.startswith(HUB) else os.path.realpath(_without_side(path, languages))


def _without_side(path: str, languages: Sequence[str]) -> str:
    return re.sub(rf"\.(?:{'|'.join(map(re.escape, languages))}){COMPRESSED}$", "", path)


def _names(paths: Collection[str], languages: Sequence[str]) -> Iterator[str]:
    """Name each set after its file. Where several files have one name, the folders that they differ in come first."""
    places = [Path(_without_side(path, languages).removeprefix(HUB)) for path in paths]
    folders_by_stem: dict[str, list[set[str]]] = {}
    stems = [re.sub(rf"\.[A-Za-z]+{COMPRESSED}$", "", place.name) for place in places]
    for stem, place in zip(stems, places, strict=True):
        folders_by_stem.setdefault(stem, []).append(set(place.parent.parts))
    shared = {stem: set.intersection(*folders) for stem, folders in folders_by_stem.items()}
    for stem, place in zip(stems, places, strict=True):
        words = [*(folder for folder in place.parent.parts if folder not in shared[stem]), stem]
        yield re.sub(r"\W+", "-", " ".join(words))[:LONGEST_NAME].strip("-") or "set"
