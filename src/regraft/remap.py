"""The `remap` step: the parent's checkpoint, rewritten for the child's vocabulary and saved with its tokenizer."""

import json
import logging
import shutil
from pathlib import Path

from safetensors.torch import load_file

from regraft.blends import by_alignment, newer_side
from regraft.errors import InputError
from regraft.languages import find_tag, tags_among
from regraft.models import WEIGHTS_FILE, write_checkpoint
from regraft.network import new_weights
from regraft.pairs import sample_pairs
from regraft.rows import Rows, remap_tensors
from regraft.schema import RemapConfig
from regraft.storage import Record
from regraft.tokenizer import read_vocabulary
from regraft.vocabulary import Vocabulary

ALIGNING_BYTES = 10_000_000

log = logging.getLogger(__name__)


def remap(cfg: RemapConfig, seed: int | None, corpus: Path, parent: Path, vocab: Path, out: Path) -> Record:
    old, new = read_vocabulary(parent / "model"), read_vocabulary(vocab / "tokenizer")
    shutil.copytree(vocab / "tokenizer", out / "model")
    if not (parent / "model" / WEIGHTS_FILE).exists():
        write_checkpoint(new_weights(out / "model", seed or 0), new, out / "model")
        return {"tables": {}, "new_side": None}

    tables = {group: Rows.between(old, new, group[-1], cfg.init) for group in new.groups}
    rows = {side: table for group, table in tables.items() for side in group}
    new_side = None
    # The rows of separate tables have nothing in common, so one side's cannot describe the other's.
    if cfg.init == "align" and not old.separate:
        pairs = sample_pairs(corpus / "train.jsonl", ALIGNING_BYTES)
        new_side = newer_side(old, new, pairs[:: len(pairs) // 2000 + 1])
        rows[new_side].blend("align", by_alignment(rows[new_side].added, old, new, pairs, new_side))
    for side, like in {"source": cfg.source_like, "target": cfg.target_like}.items():
        _start_tag(rows[side], old, new, side, like)
    tensors = remap_tensors(load_file(parent / "model" / WEIGHTS_FILE), new, rows, seed or 0)
    write_checkpoint(tensors, new, out / "model")

    stats = {}
    with (out / "rows.jsonl").open("w", encoding="utf-8") as file:
        for group, table in tables.items():
            name = group[0] if new.separate else "joint"
            for index in range(len(table.tokens)):
                file.write(json.dumps({"table": name} | table.describe(index), ensure_ascii=False) + "\n")
            stats[name] = table.counts()
            log.info("%s rows from %s", name, ", ".join(f"{how}: {n:,}" for how, n in stats[name]["origins"].items()))
    return {"tables": stats, "new_side": new_side}


def _start_tag(rows: Rows, old: Vocabulary, new: Vocabulary, side: str, like: str | None) -> None:
    """A new language's tag starts as that of a related language, or else as the mean of all tags."""
    tags, child = tags_among(old.specials), new.sides[side]
    if like:
        if not (related := find_tag(like, tags)):
            raise InputError(f"remap.{side}_like: the parent lacks {like} too. It has {', '.join(tags)}.")
        tags = [related]
    if child.first and child.ids[child.first] in rows.added:
        rows.blend("language", {child.ids[child.first]: {rows.parent.ids[tag]: 1 / len(tags) for tag in tags}})
