"""The remapping alone, with the vocabulary files and the modes of `onmt-update-vocab`."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from safetensors.torch import load_file

from regraft.base.errors import InputError
from regraft.base.language_tags import tags_among
from regraft.base.records import Record
from regraft.base.storage import write_text
from regraft.models.graft.rows import remap_tensors, rows_by_side
from regraft.models.io import WEIGHTS_FILE, child_config, write_checkpoint
from regraft.parents.families import read_config
from regraft.parents.files import model_files
from regraft.steps.parent import copy_model
from regraft.vocabulary.hf_tokenizer import read_vocabulary, write_vocabulary
from regraft.vocabulary.segmenter import Segmenter
from regraft.vocabulary.tables import Side, Vocabulary
from regraft.vocabulary.user_files import MARKERS, is_spm, read_segmenter, read_tokens

LIST_FILES = {("source",): "src_vocab.txt", ("target",): "tgt_vocab.txt", ("source", "target"): "vocab.txt"}
DECODING_KEYS = ("num_beams", "max_length", "length_penalty")


def update_vocab(
    model: Path, output: Path, old_files: Mapping[str, Path], new_files: Mapping[str, Path], mode: str, init: str
) -> dict[str, Record]:
    """The files are by side. Returns the counts of rows, by the name of each table's list in `output`."""
    model_files(str(model), key="--model_dir")
    if not new_files:
        raise InputError("Give --new_src_vocab, --new_tgt_vocab or both.")
    if output.resolve().is_relative_to(model.resolve()) or (output.exists() and any(output.iterdir())):
        raise InputError(f"--output_dir {output} must be a new or empty folder outside --model_dir.")
    tokens = {path: read_tokens(path) for path in [*old_files.values(), *new_files.values()]}

    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        parent, child = Path(folder, "parent"), Path(folder, "child")
        copy_model(model, parent, str(model))
        old, config = read_vocabulary(parent), read_config(parent)
        for side, path in old_files.items():
            _check_fit(path, tokens[path], old, old.sides[side])
        sides: dict[str, Side] = {}
        for group in old.groups:
            paths = list(dict.fromkeys(new_files[side] for side in group if side in new_files))
            sides |= _updated(old, group, {path: tokens[path] for path in paths}, mode)
        new = old.with_sides(sides)

        rows = rows_by_side(old, new, init)
        tables = {LIST_FILES[group]: rows[group[0]] for group in new.groups}
        for table in tables.values():
            table.borrow()
        write_vocabulary(new, child)
        write_text(child / "config.json", json.dumps(child_config(config, new, config.get("prefix") or ""), indent=2))
        write_checkpoint(remap_tensors(load_file(parent / WEIGHTS_FILE), new, rows, 0), new, child, **_decoding(model))
        for file, table in tables.items():
            write_text(child / file, "".join(f"{_as_listed(token)}\n" for token in table.tokens))
        child.rename(output)
    return {file: table.counts() for file, table in tables.items()}


def _updated(old: Vocabulary, group: Sequence[str], files: Mapping[Path, list[str]], mode: str) -> dict[str, Side]:
    """The sides of one table. For a joint table, the files of both sides count together."""
    sides = {name: old.sides[name] for name in group}
    if not files:
        return sides
    first = sides[group[0]]
    known = {_as_listed(token): token for token in first.table}
    listed = [
        first.segmenter.notation(token) if is_spm(path) else known.get(token, token)
        for path, tokens in files.items()
        for token in tokens
    ]
    listed = [token for token in listed if token not in MARKERS or token in first.ids]
    pieces = dict.fromkeys((token for token in listed if token not in {*MARKERS, *old.specials}), 0.0)
    models = [read_segmenter(path) for path in files if is_spm(path) and not first.segmenter.byte_level]

    def segmenter(before: Segmenter) -> Segmenter:
        if mode == "merge":
            return before.extended(
                pieces | {piece: score for model in models for piece, score in model.scores.items() if piece in pieces}
            )
        return (models[0] if models else before).restricted(pieces).extended(pieces)

    kept = first.table if mode == "merge" else [token for token in old.essentials if token in old.named.values()]
    table = [*kept, *listed, *old.essentials, *tags_among(old.specials)]
    segmenters = {before: segmenter(before) for before in {side.segmenter for side in sides.values()}}
    if not old.family.two_sided:
        table += segmenters[first.segmenter].scores
    return {name: replace(side, segmenter=segmenters[side.segmenter], table=table) for name, side in sides.items()}


def _check_fit(path: Path, tokens: Sequence[str], old: Vocabulary, side: Side) -> None:
    """The old file may list the table, or the pieces of the side's SentencePiece model, with or without specials."""
    ignored = {*MARKERS, *old.specials}
    given = set(tokens) - ignored
    table, pieces = ({_as_listed(token) for token in known} - ignored for known in (side.table, side.segmenter.scores))
    if given not in (table, pieces):
        raise InputError(
            f"{path} has {len(tokens):,} tokens, and the checkpoint has {len(side.table):,}. Only one of them has "
            f"{min(given ^ table)!r}. Give the vocabulary that the model was trained with, or leave the flag out."
        )


def _as_listed(token: str) -> str:
    """A line cannot hold white space."""
    return "".join(f"\\u{ord(letter):04x}" if letter.isspace() else letter for letter in token)


def _decoding(model: Path) -> Record:
    """The model's own search settings, with a length limit in any case."""
    path = model / "generation_config.json"
    saved = read_config(model) | (json.loads(path.read_bytes()) if path.exists() else {})
    return {"max_length": 256} | {key: saved[key] for key in DECODING_KEYS if saved.get(key) is not None}
