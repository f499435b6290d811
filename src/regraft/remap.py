"""The `remap` step: the parent's checkpoint, rewritten for the child's vocabulary and saved with its tokenizer."""

import json
import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from regraft.blends import Blend, by_alignment, by_spelling, newer_side
from regraft.families import Family, family_of
from regraft.pairs import sample_pairs
from regraft.schema import RemapConfig
from regraft.storage import Record
from regraft.tokenizer import copy_tokenizer, load_tokenizer

ALIGNING_BYTES = 10_000_000

log = logging.getLogger(__name__)


def remap(
    cfg: RemapConfig, prefix: str, seed: int | None, corpus: Path, parent: Path, vocab: Path, out: Path
) -> Record:
    old, new = load_tokenizer(parent / "model"), load_tokenizer(vocab / "tokenizer")
    old_ids, pieces = old.get_vocab(), new.convert_ids_to_tokens(range(len(new)))
    shared = {index: old_ids[piece] for index, piece in enumerate(pieces) if piece in old_ids}
    added = {index: piece for index, piece in enumerate(pieces) if index not in shared}

    spelt = by_spelling(added, old) if cfg.init in ("align", "subword") else {}
    aligned, new_side = {}, None
    if cfg.init == "align":
        pairs = sample_pairs(corpus / "train.jsonl", ALIGNING_BYTES)
        new_side = newer_side(old, new, pairs[:: len(pairs) // 2000 + 1])
        aligned = by_alignment(added, old, new, pairs, new_side)
    blends = spelt | aligned
    fill = cfg.init if cfg.init in ("random", "zeros") else "mean"

    family = family_of(parent / "model")
    tensors = load_file(parent / "model" / "model.safetensors")
    generator = torch.Generator().manual_seed(seed or 0)
    for name in family.vocab_tensors:
        if name in tensors:
            rows = tensors[name][: len(old)]  # the spare rows after these were never trained
            tensors[name] = _remap_rows(rows, _filled(rows, len(new), fill, generator), shared, blends)
    copy_tokenizer(vocab / "tokenizer", out / "model")
    save_file(tensors, out / "model" / "model.safetensors", metadata={"format": "pt"})
    config = _child_config(parent / "model", family, old, new) | {"prefix": prefix}
    (out / "model" / "config.json").write_text(json.dumps(config, indent=2))

    origins = dict.fromkeys(range(len(new)), fill)
    for origin, indices in {"subword": spelt, "align": aligned, "parent": shared}.items():
        origins |= dict.fromkeys(indices, origin)
    _write_origins(out / "rows.jsonl", pieces, origins, blends, old)
    counts = dict(Counter(origins.values()).most_common())
    log.info("rows from %s", ", ".join(f"{origin}: {count:,}" for origin, count in counts.items()))
    return {"rows": counts, "parent_rows_dropped": len(old) - len(shared), "new_side": new_side}


def _filled(rows: torch.Tensor, count: int, fill: str, generator: torch.Generator) -> torch.Tensor:
    table = rows.new_zeros(count, rows.shape[1])
    if fill != "zeros":
        table += rows.mean(dim=0)
    if fill == "random":
        table += rows.std(dim=0) * torch.randn(table.shape, generator=generator)
    return table


def _remap_rows(
    rows: torch.Tensor, table: torch.Tensor, shared: Mapping[int, int], blends: Mapping[int, Blend]
) -> torch.Tensor:
    table[list(shared)] = rows[list(shared.values())]
    for index, blend in blends.items():
        table[index] = rows.new_tensor(list(blend.values())) @ rows[list(blend)]
    return table


def _child_config(folder: Path, family: Family, old: Any, new: Any) -> Record:
    config: Record = json.loads((folder / "config.json").read_bytes())
    start = new.convert_tokens_to_ids(old.convert_ids_to_tokens(config["decoder_start_token_id"]))
    ids = {"pad_token_id": new.pad_token_id, "eos_token_id": new.eos_token_id, "decoder_start_token_id": start}
    kept = {key: value for key, value in config.items() if key not in family.stale_keys and "_token_id" not in key}
    return kept | ids | {"vocab_size": len(new)}


def _write_origins(
    path: Path, pieces: list[str], origins: Mapping[int, str], blends: Mapping[int, Blend], parent: Any
) -> None:
    with path.open("w", encoding="utf-8") as file:
        for index, piece in enumerate(pieces):
            heaviest = sorted(blends.get(index, {}).items(), key=lambda item: -item[1])[:3]
            sources = {parent.convert_ids_to_tokens(known): round(weight, 2) for known, weight in heaviest}
            file.write(
                json.dumps({"piece": piece, "origin": origins[index], "from": sources}, ensure_ascii=False) + "\n"
            )
