"""64-bit hashes that stand for sentences, by which a sentence is found again without its text."""

import logging
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from regraft.corpus.store import read_parts

Prints = NDArray[np.uint64]

TRAINED_ON = "trained_on.npy"
"""The sorted fingerprints of both sides of the training pairs."""

log = logging.getLogger(__name__)


def fold(text: str) -> str:
    """The same for texts that differ only in case or spacing."""
    return "".join(text.casefold().split())


def fingerprint(text: str) -> bytes:
    """Stored with finished models, so it must never change."""
    return blake2b(f"0 {text}".encode(), digest_size=8).digest()


def as_prints(joined: bytes | bytearray) -> Prints:
    return np.frombuffer(joined, ">u8").astype(np.uint64)


def among(prints: Prints, ascending: Prints) -> NDArray[np.bool_]:
    if not len(ascending):
        return np.zeros(prints.shape, bool)
    return np.asarray(ascending.take(np.searchsorted(ascending, prints), mode="clip") == prints)


def save_sorted(path: Path, parts: Iterable[Prints]) -> None:
    prints = np.concatenate(list(parts))
    prints.sort()
    np.save(path, prints)


def gather(folders: Iterable[Path], out: Path) -> None:
    """Store in `out` all that the `folders` know of what a model was trained on."""
    if found := [np.load(path, mmap_mode="r") for folder in folders if (path := folder / TRAINED_ON).exists()]:
        save_sorted(out / TRAINED_ON, found)


def warn_of_leaks(parent: Path, corpus: Path) -> None:
    if not (parent / TRAINED_ON).exists():
        return
    known = np.load(parent / TRAINED_ON, mmap_mode="r")
    for part in read_parts(corpus):
        if part.stem.startswith("test"):
            prints = np.load(corpus / f"{part.stem}.prints.npy")
            seen = among(prints, known) & (prints != as_prints(fingerprint("")))
            if count := seen.any(axis=1).sum():
                log.warning(
                    "The parent was trained on %d of the %d pairs of %s (%d sources, %d references), "
                    "so that score may be too high. Give the parent this set as a test set too.",
                    *(count, len(seen), part.name, *seen.sum(axis=0)),
                )
