"""64-bit hashes that stand for sentences, by which a sentence is found again without its text."""

import logging
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from regraft.base.equal_text import fold, without_case_and_spacing
from regraft.corpus.store import read_parts, untagged_records

Fingerprints = NDArray[np.uint64]

TRAINED_ON = "trained_on.npy"
"""This file holds the sorted fingerprints of both sides of the training pairs."""
SHUFFLE = 0x9E3779B97F4A7C15
"""Multiplying by an odd number reorders 64-bit values, and merges none."""

log = logging.getLogger(__name__)


def fingerprint(text: str) -> bytes:
    """Hash a text to 8 bytes. The hashes are stored with finished models, so this function must never change."""
    return blake2b(f"0 {text}".encode(), digest_size=8).digest()


def unpack_fingerprints(joined: bytes | bytearray) -> Fingerprints:
    return np.frombuffer(joined, ">u8").astype(np.uint64)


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


def warn_of_leaks(model: Path, corpus: Path, role: str = "parent") -> None:
    """Warn of test pairs whose source or reference a model or one of its ancestors was trained on.

    A teacher or a reverse model has the experiment's languages. A reference that it saw with another source is no more
    of a leak than in the child's own pairs, so for those the source must have been seen.
    """
    if not (model / TRAINED_ON).exists():
        return
    parts = read_parts(corpus)
    for part in parts:
        if part.stem.startswith("test") and not part.is_reversed:
            records = list(untagged_records(corpus, part, parts))
            seen = seen_in_training(model, *([record[side] for record in records] for side in ("source", "target")))
            if count := (seen.any(axis=1) if role == "parent" else seen[:, 0]).sum():
                log.warning(
                    "The %s was trained on %d of the %d pairs of %s (%d sources, %d references), "
                    "so that score may be too high. Give the %s this set as a test set too.",
                    *(role, count, len(seen), part.name, *seen.sum(axis=0), role),
                )


def seen_in_training(folder: Path, sources: Sequence[str], targets: Sequence[str]) -> NDArray[np.bool_]:
    """Tell for each pair whether the `TRAINED_ON` in `folder`, if it has one, holds its source and its target."""
    path = folder / TRAINED_ON
    trained_on = np.load(path, mmap_mode="r") if path.exists() else np.empty(0, np.uint64)
    return np.column_stack([_were_trained_on(side, trained_on) for side in (sources, targets)])


def _were_trained_on(texts: Sequence[str], trained_on: Fingerprints) -> NDArray[np.bool_]:
    """Older experiments hashed their text in whatever normal form it had, so each likely form is looked up."""
    spellings = (
        spelling
        for text in texts
        for spelling in (fold(text), without_case_and_spacing(text), without_case_and_spacing(normalize("NFD", text)))
    )
    fingerprints = unpack_fingerprints(b"".join(map(fingerprint, spellings))).reshape(len(texts), -1)
    seen = is_among(fingerprints, trained_on) & (fingerprints != unpack_fingerprints(fingerprint("")))
    return np.asarray(seen.any(axis=1))
