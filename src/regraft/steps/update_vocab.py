"""Remaps a model without training it, with the vocabulary files and the modes of `onmt-update-vocab`."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from regraft.base.errors import InputError
from regraft.base.language_tags import tags_among
from regraft.base.records import Record
from regraft.base.storage import write_text
from regraft.models.graft.rows import remap_tensors, rows_by_side
from regraft.models.graft.stats import RowCounts
from regraft.models.io import read_weights, write_checkpoint, write_child_config
from regraft.parents.ct2_package import CT2Package
from regraft.parents.ct2_shape import START_TAG
from regraft.parents.families import read_config
from regraft.parents.files import model_files
from regraft.steps.import_ct2 import import_model
from regraft.steps.parent import copy_model
from regraft.vocabulary.hf_tokenizer import read_vocabulary
from regraft.vocabulary.segmenter import SPACE, Segmenter
from regraft.vocabulary.tables import Side, Vocabulary
from regraft.vocabulary.user_files import MARKERS, is_spm, read_segmenter, read_tokens

LIST_FILES = {("source",): "src_vocab.txt", ("target",): "tgt_vocab.txt", ("source", "target"): "vocab.txt"}
DECODING_KEYS = ("num_beams", "max_length", "length_penalty")


def update_vocab(
    model: Path, output: Path, old_files: Mapping[str, Path], new_files: Mapping[str, Path], mode: str, init: str
) -> dict[str, RowCounts]:
    """Write `model` to `output` with the vocabulary of `new_files`. Both mappings of files have the sides as keys.

    Return the counts of rows, by the name of each table's list of tokens in `output`.
    """
    if not (package := CT2Package.find(model)):
        model_files(str(model), key="--model_dir")
        if not new_files:
            raise InputError("Give --new_src_vocab, --new_tgt_vocab or both.")
    if output.resolve().is_relative_to(model.resolve()) or (output.exists() and any(output.iterdir())):
        raise InputError(f"--output_dir {output} must be a new or empty folder outside --model_dir.")
    tokens = {path: read_tokens(path) for path in [*old_files.values(), *new_files.values()]}

    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        parent, child = Path(folder, "parent"), Path(folder, "child")
        if package:
            import_model(package, parent)
        else:
            copy_model(model, parent, str(model))
        old_vocab, config = read_vocabulary(parent), read_config(parent)
        for name, path in [*old_files.items(), *new_files.items()]:
            tokens[path] = _as_pieces(tokens[path], old_vocab.sides[name].segmenter)
        for name, path in old_files.items():
            _check_old_file(path, tokens[path], old_vocab, old_vocab.sides[name])
        sides: dict[str, Side] = {}
        for group in old_vocab.side_groups:
            paths = list(dict.fromkeys(new_files[side] for side in group if side in new_files))
            sides |= _update_table(old_vocab, group, {path: tokens[path] for path in paths}, mode)
        new_vocab = old_vocab.with_sides(sides)

        rows = rows_by_side(old_vocab, new_vocab, init)
        tables = {LIST_FILES[group]: rows[group[0]] for group in new_vocab.side_groups}
        for table in tables.values():
            table.borrow()
        write_child_config(config, new_vocab, config.get("prefix") or "", child)
        tensors = remap_tensors(read_weights(parent), new_vocab, rows, seed=0)
        write_checkpoint(tensors, new_vocab, child, **_decoding_settings(parent if package else model))
        for group in new_vocab.side_groups:
            side = new_vocab.sides[group[0]]
            listed = (token.removeprefix(SPACE) if side.segmenter.words else token for token in side.table)
            write_text(child / LIST_FILES[group], "".join(f"{_as_listed(token)}\n" for token in listed))
        child.rename(output)
    return {file: table.counts() for file, table in tables.items()}


def _update_table(
    old_vocab: Vocabulary, group: Sequence[str], files: Mapping[Path, list[str]], mode: str
) -> dict[str, Side]:
    """Update one table from the tokens of some `files`, and return the sides in `group` that use it."""
    sides = {name: old_vocab.sides[name] for name in group}
    if not files:
        return sides
    old_side = sides[group[0]]
    unescaped = {_as_listed(token): token for token in old_side.table}
    listed = [
        old_side.segmenter.notation(token) if is_spm(path) else unescaped.get(token, token)
        for path, tokens in files.items()
        for token in tokens
    ]
    listed = [token for token in listed if token not in MARKERS or token in old_side.ids]
    specials = {*MARKERS, *old_vocab.specials, START_TAG}
    pieces = {token: 0.0 for token in listed if token not in specials}
    spm_models = [read_segmenter(path) for path in files if is_spm(path) and not old_side.segmenter.byte_level]

    def updated(segmenter: Segmenter) -> Segmenter:
        if mode == "merge":
            scores = {piece: score for model in spm_models for piece, score in model.scores.items() if piece in pieces}
            return segmenter.extended(pieces | scores)
        base = spm_models[0] if spm_models else segmenter
        return base.restricted(pieces).extended(pieces)

    segmenters = {segmenter: updated(segmenter) for segmenter in {side.segmenter for side in sides.values()}}
    kept = old_side.table if mode == "merge" else old_vocab.role_tokens
    table = [*kept, *listed, *old_vocab.essentials, *tags_among(old_vocab.specials)]
    table += old_side.ids.keys() & {START_TAG}
    table += old_vocab.pieces_needing_rows(segmenters[old_side.segmenter].scores)
    return {name: replace(side, segmenter=segmenters[side.segmenter], table=table) for name, side in sides.items()}


def _check_old_file(path: Path, tokens: Sequence[str], old_vocab: Vocabulary, side: Side) -> None:
    """Refuse an old file that lists neither the side's table nor its segmenter's pieces, special tokens aside."""
    ignored = {*MARKERS, *old_vocab.specials, START_TAG}
    given = set(tokens) - ignored
    table = {_as_listed(token) for token in side.table} - ignored
    pieces = {_as_listed(piece) for piece in side.segmenter.scores} - ignored
    if given not in (table, pieces):
        raise InputError(
            f"{path} has {len(tokens):,} tokens, and the checkpoint has {len(side.table):,}. Only one of them has "
            f"{min(given ^ table)!r}. Give the vocabulary that the model was trained with, or leave the flag out."
        )


def _as_pieces(tokens: list[str], segmenter: Segmenter) -> list[str]:
    """Give the entries of a word list the space marks that they have in a model of whole words."""
    if not segmenter.words or any(token.startswith(SPACE) for token in tokens):
        return tokens
    return [token if token in (*MARKERS, START_TAG) else SPACE + token for token in tokens]


def _as_listed(token: str) -> str:
    """Escape the white space in a token, which a line of a list cannot hold."""
    return "".join(f"\\u{ord(letter):04x}" if letter.isspace() else letter for letter in token)


def _decoding_settings(model: Path) -> Record:
    """Return the model's search settings, with a default length limit if it has none."""
    path = model / "generation_config.json"
    saved = read_config(model) | (json.loads(path.read_bytes()) if path.exists() else {})
    return {"max_length": 256} | {key: saved[key] for key in DECODING_KEYS if saved.get(key) is not None}
