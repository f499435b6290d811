"""The `corpus` step: train, dev and test pairs in the inner format, with no source of train in the other two."""

import hashlib
import logging
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from regraft.errors import InputError
from regraft.pairs import Pair, read_pairs, write_pairs
from regraft.readers import read_line_pairs, read_po
from regraft.schema import DataConfig
from regraft.storage import Record

log = logging.getLogger(__name__)


def build_corpus(cfg: DataConfig, out: Path, files: dict[str, Path] | None = None, fetch: Path | None = None) -> Record:
    """`files` are named as `locate.data_files` names them."""
    files = (files or {}) | ({"train.po": fetch / "train.po"} if fetch else {})
    dropped: dict[str, Counter[str]] = {"train": Counter(), "dev": Counter(), "test": Counter()}
    named = {split: [str(path) for role, path in files.items() if role.startswith(split)] for split in dropped}

    def read(split: str, path: Path) -> int:
        if po := files.get(f"{split}.po"):
            pairs = read_po(po, str(cfg.source_lang), str(cfg.target_lang), dropped[split])
        else:
            pairs = read_line_pairs(files[f"{split}.source"], files[f"{split}.target"])
        if count := write_pairs(path, _with_both_sides(pairs, dropped[split]) if split == "train" else pairs):
            return count
        raise InputError(f"data.{split}: no pairs in {' and '.join(named[split])}{_why(dropped[split])}. Give others.")

    kept = {split: read(split, out / f"{split}.jsonl") for split in ("dev", "test") if named[split]}
    given = {split: {_identity(pair, cfg) for pair in read_pairs(out / f"{split}.jsonl")} for split in kept}
    if len(given) == 2 and (shared := len(given["dev"] & given["test"])):
        log.warning("Sources that stand in both dev and test: %d. Both sets are used as given.", shared)
    taken = set().union(*given.values())

    pool = out / "pool.jsonl"
    read("train", pool)
    held_out = _choose_held_out(cfg, pool, [split for split in ("test", "dev") if split not in given], taken)
    split_off: dict[str, dict[int, Pair]] = {split: {} for split in held_out.values()}

    def training_pairs() -> Iterator[Pair]:
        for pair in read_pairs(pool):
            identity = _identity(pair, cfg)
            if identity in held_out and identity not in split_off[held_out[identity]]:
                split_off[held_out[identity]][identity] = pair
            elif identity in held_out or (identity in taken and not cfg.keep_overlap):
                dropped["train"]["source in dev or test"] += 1
            else:
                yield pair

    kept["train"] = write_pairs(out / "train.jsonl", training_pairs())
    kept |= {split: write_pairs(out / f"{split}.jsonl", pairs.values()) for split, pairs in split_off.items()}
    if cfg.train_size and (size := _count(cfg.train_size, kept["train"])) < kept["train"]:
        chosen = set(random.Random(cfg.split_seed).sample(range(kept["train"]), size))
        (out / "train.jsonl").replace(pool)
        write_pairs(out / "train.jsonl", (pair for row, pair in enumerate(read_pairs(pool)) if row in chosen))
        dropped["train"]["beyond data.train_size"], kept["train"] = kept["train"] - size, size
    pool.unlink()
    if not kept["train"]:
        raise InputError(
            f"data.train: every source in {named['train'][0]} also stands in dev or test. "
            "Give separate sets, or set data.keep_overlap=true."
        )
    for split, reasons in dropped.items():
        log.info("%s has %s pairs%s", split, f"{kept[split]:,}", _why(reasons))
    return {
        split: {"pairs": kept[split], "split_off": split in split_off, "dropped": dict(reasons)}
        for split, reasons in dropped.items()
    }


def _with_both_sides(pairs: Iterable[Pair], dropped: Counter[str]) -> Iterator[Pair]:
    for pair in pairs:
        if all(pair):
            yield pair
        else:
            dropped["empty side"] += 1


def _identity(pair: Pair, cfg: DataConfig) -> int:
    """The same for sources that differ only in case or spacing, and in an order that the split's seed shuffles."""
    text = "".join(pair.source.casefold().split())
    return int.from_bytes(hashlib.blake2b(f"{cfg.split_seed} {text}".encode(), digest_size=8).digest())


def _choose_held_out(cfg: DataConfig, pool: Path, splits: list[str], taken: set[int]) -> dict[int, str]:
    """The split of each source that leaves train. Test chooses first, so that the size of dev does not move it."""
    if not splits:
        return {}
    identities = (_identity(pair, cfg) for pair in read_pairs(pool))
    free = np.unique(np.fromiter((identity for identity in identities if identity not in taken), np.uint64))
    sizes = {split: _count(getattr(cfg, f"{split}_size"), len(free)) for split in splits}
    if sum(sizes.values()) >= len(free):
        wanted = " and ".join(f"{size:,} for {split}" for split, size in sizes.items())
        raise InputError(
            f"data.train has {len(free):,} distinct sources to split: too few to take {wanted}. "
            "Lower data.dev_size and data.test_size, or give more pairs."
        )
    labels = [split for split, size in sizes.items() for _ in range(size)]
    return dict(zip(free[: len(labels)].tolist(), labels, strict=True))


def _count(size: float | None, total: int) -> int:
    if size is None:
        return max(1, min(1000, round(0.05 * total)))
    return max(1, round(size * total if size < 1 else size))


def _why(dropped: Counter[str]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    return f" (dropped: {reasons})" if dropped else ""
