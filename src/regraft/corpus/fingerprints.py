"""64-bit hashes that stand for sentences, by which a sentence is found again without its text."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from regraft.base.equal_text import fold, without_case_and_spacing

Fingerprints = NDArray[np.uint64]

TRAINED_ON = "trained_on.npy"
"""This file holds the sorted fingerprints of both sides of the training pairs."""
TRAINED_ON_FROM = ("parent", "teacher", "reverse_model", "corpus", "monolingual")
"""The roles of the steps whose `TRAINED_ON` a child inherits."""
SHUFFLE = 0x9E3779B97F4A7C15
"""Multiplying by an odd number reorders 64-bit values, and merges none."""


def fingerprint(text: str) -> int:
    """Hash a text to 64 bits. The hashes are stored with finished models, so this function must never change."""
    return int.from_bytes(blake2b(f"0 {text}".encode(), digest_size=8).digest())


NO_TEXT = np.uint64(fingerprint(""))


def is_among(fingerprints: Fingerprints, ascending: Fingerprints) -> NDArray[np.bool_]:
    """Tell for each fingerprint whether the sorted array `ascending` holds it."""
    if not len(ascending):
        return np.zeros(fingerprints.shape, bool)
    return np.asarray(ascending.take(np.searchsorted(ascending, fingerprints), mode="clip") == fingerprints)


def save_sorted(path: Path, parts: Iterable[Fingerprints]) -> None:
    fingerprints = np.concatenate(list(parts))
    fingerprints.sort()
    np.save(path, fingerprints)


def merge_trained_on(folders: Iterable[Path], out: Path) -> None:
    """Merge the `TRAINED_ON` files of those `folders` that have one into such a file in `out`."""
    paths = [folder / TRAINED_ON for folder in folders if (folder / TRAINED_ON).exists()]
    if paths:
        save_sorted(out / TRAINED_ON, [np.load(path, mmap_mode="r") for path in paths])


def seen_lines(folder: Path, *sides: Sequence[str]) -> list[int]:
    """Return the lines, counted from 1, on which any of the `sides` has a text of the `TRAINED_ON` in `folder`."""
    if not (folder / TRAINED_ON).exists():
        return []
    trained_on = np.load(folder / TRAINED_ON, mmap_mode="r")
    is_seen = np.any([_were_trained_on(side, trained_on) for side in sides], axis=0)
    return [int(row) + 1 for row in np.flatnonzero(is_seen)]


def _were_trained_on(texts: Sequence[str], trained_on: Fingerprints) -> NDArray[np.bool_]:
    """Older experiments hashed their text in whatever normal form it had, so each likely form is looked up."""
    spellings = (
        spelling
        for text in texts
        for spelling in (fold(text), without_case_and_spacing(text), without_case_and_spacing(normalize("NFD", text)))
    )
    fingerprints = np.fromiter(map(fingerprint, spellings), np.uint64).reshape(len(texts), -1)
    return np.asarray((is_among(fingerprints, trained_on) & (fingerprints != NO_TEXT)).any(axis=1))
