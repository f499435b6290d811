"""The `remap` step: the parent's checkpoint, rewritten for the child's vocabulary and saved with its tokenizer."""

import json
import logging
import shutil
from collections import Counter
from itertools import chain
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from regraft.base.errors import InputError
from regraft.base.language_tags import find_tag, tags_among
from regraft.base.records import Record
from regraft.config.schema import RemapConfig
from regraft.corpus.store import Pair, main_languages, read_parts, sample_pairs
from regraft.models.graft.blends import by_alignment, newer_side
from regraft.models.graft.rows import Rows, remap_tensors, rows_by_side
from regraft.models.io import WEIGHTS_FILE, write_checkpoint
from regraft.models.scratch import new_weights
from regraft.vocabulary.hf_tokenizer import read_vocabulary
from regraft.vocabulary.tables import SIDES, Vocabulary

ALIGNING_BYTES = 10_000_000

log = logging.getLogger(__name__)


def remap(cfg: RemapConfig, seed: int | None, corpus: Path, parent: Path, vocab: Path, out: Path) -> Record:
    old, new = read_vocabulary(parent / "model"), read_vocabulary(vocab / "tokenizer")
    shutil.copytree(vocab / "tokenizer", out / "model")
    if not (parent / "model" / WEIGHTS_FILE).exists():
        write_checkpoint(new_weights(out / "model", seed or 0), new, out / "model")
        return {"tables": {}, "new_side": None}

    rows = rows_by_side(old, new, cfg.init)
    # The rows of separate tables have nothing in common, so one side's cannot describe the other's.
    new_side = _align(rows, corpus, old, new) if cfg.init == "align" and not old.separate else None
    for table in rows.values():
        table.borrow()
    _start_tags(rows["source"], old, new, {"source": cfg.source_like, "target": cfg.target_like})
    stored = load_file(parent / "model" / WEIGHTS_FILE)
    tensors = remap_tensors(stored, new, rows, seed or 0)
    write_checkpoint(tensors, new, out / "model")

    stats: Record = {}
    with (out / "rows.jsonl").open("w", encoding="utf-8") as file:
        for group in new.groups:
            name, table = group[0] if new.separate else "joint", rows[group[0]]
            for index in range(len(table.tokens)):
                file.write(json.dumps({"table": name} | table.describe(index), ensure_ascii=False) + "\n")
            both = (_table_of(group[-1], own, new) for own in (stored, tensors))
            stats[name] = table.counts() | {"examples": table.examples(*both)}
            log.info("%s rows from %s", name, ", ".join(f"{how}: {n:,}" for how, n in stats[name]["origins"].items()))
    return {"tables": stats, "new_side": new_side}


def _table_of(side: str, tensors: dict[str, Tensor], vocabulary: Vocabulary) -> Tensor:
    names = [name for name, own in vocabulary.family.vocab_tensors.items() if own in (side, "both")]
    return next(tensors[name] for name in names if name in tensors)


def _align(rows: dict[str, Rows], corpus: Path, old: Vocabulary, new: Vocabulary) -> str:
    """Blend the rows of the side that is new to the parent, and name that side."""
    new_side, pairs = _pairs_to_align(corpus, old, new)
    [known_side] = set(SIDES) - {new_side}
    texts = {side: [getattr(pair, side) for pair in pairs] for side in SIDES}
    ids = {side: new.sides[side].encode(texts[side]) for side in SIDES}
    on_known_side = Counter(chain.from_iterable(ids[known_side]))
    if sum(on_known_side[index] for index in rows[known_side].unspelt) <= on_known_side.total() / 2:
        known_ids = old.sides[known_side].encode(texts[known_side])
    else:  # the parent reads neither side, so the pieces that lend this one its rows stand in for its text
        rows[known_side].borrow(among=on_known_side)
        known_ids = [[known for index in own for known in rows[known_side].made_of(index)] for own in ids[known_side]]
    own = {index: rows[new_side].made_of(index) for index in rows[new_side].added}
    rows[new_side].blend("align", by_alignment(own, ids[new_side], known_ids, {} if new.separate else on_known_side))
    return new_side


def _pairs_to_align(corpus: Path, old: Vocabulary, new: Vocabulary) -> tuple[str, list[Pair]]:
    """The side that is new to the parent, and a sample of the corpora whose other side is the experiment's."""
    languages, parts = main_languages(corpus), [part for part in read_parts(corpus, "train") if part.end > part.start]
    own = [part for part in parts if part.languages == languages]
    pairs = sample_pairs(corpus, ALIGNING_BYTES, own)
    new_side = newer_side(old, new, pairs[:: len(pairs) // 2000 + 1])
    known = 1 - SIDES.index(new_side)
    related = [part for part in parts if part.languages[known] == languages[known]]
    return new_side, pairs if related == own else sample_pairs(corpus, ALIGNING_BYTES, related)


def _start_tags(rows: Rows, old: Vocabulary, new: Vocabulary, likes: dict[str, str | None]) -> None:
    """A new language's tag starts as that of a related language, or else as the mean of all tags."""
    known, ids = tags_among(old.specials), new.sides["source"].ids
    starts: dict[str | None, list[str]] = {tag: known for tag in tags_among(new.specials) if ids[tag] in rows.added}
    for side, like in likes.items():
        if not like:
            continue
        if not (related := find_tag(like, known)):
            raise InputError(f"remap.{side}_like: the parent lacks {like} too. It has {', '.join(known)}.")
        if (tag := new.sides[side].first) in starts:
            starts[tag] = [related]
        else:
            log.warning("remap.%s_like is not used, because the parent has %s.", side, tag)
    if starts:
        blends = {ids[str(tag)]: {rows.parent.ids[one]: 1 / len(tags) for one in tags} for tag, tags in starts.items()}
        rows.blend("language", blends)
