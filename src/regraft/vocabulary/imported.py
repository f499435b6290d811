"""Makes a `Vocabulary` from the token lists of a CTranslate2 model, and from the SentencePiece models beside them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources.abc import Traversable
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.parents.ct2_package import CT2Package
from regraft.parents.ct2_shape import START_TAG, Tables, read_marks
from regraft.parents.families import FAMILIES, has_separate_tables
from regraft.vocabulary.segmenter import SPACE, Segmenter
from regraft.vocabulary.tables import SIDES, Side, Vocabulary
from regraft.vocabulary.user_files import MARKERS, subword_model

NAMED_FOR = {"source": re.compile(r"source|src", re.IGNORECASE), "target": re.compile(r"target|tgt|trg", re.IGNORECASE)}
FEWEST_PIECES = 0.8
"""At least this share of a table's tokens must be pieces of its SentencePiece models."""
TYPICAL_SCORE = -10.0
"""The log-probability of a piece in a unigram model of about 30,000 pieces."""


class Imported(NamedTuple):
    vocabulary: Vocabulary
    old_rows: dict[str, list[int | None]]
    """For each side, the CTranslate2 model's row of each token in the new table, or None if it lacks the token."""


def import_vocabulary(package: CT2Package, config: Record) -> Imported:
    """`config` is the model's `stock_config`."""
    marks, tables = read_marks(package), Tables.among(package.outline)
    tokens = {side: _tokens(package, side, len(getattr(tables, side)), marks.unknown) for side in SIDES}
    pad = "<blank>" if "<blank>" in tokens["target"] and marks.decoder_start else "<pad>"
    token_by_role = {"pad_token": pad, "eos_token": marks.end, "unk_token": marks.unknown}
    if marks.decoder_start and marks.decoder_start not in token_by_role.values():
        token_by_role["bos_token"] = marks.decoder_start
    specials = {*token_by_role.values(), marks.start, *MARKERS}
    separate = has_separate_tables(config)

    segmenters = _read_segmenters(package, tokens, specials)
    sides, row_by_token = {}, {}
    for side in SIDES:
        names = [SPACE + token if segmenters[side].words and token not in specials else token for token in tokens[side]]
        row_by_token[side] = rows = _first_rows(names)
        if marks.adds_source_start and (side == "source" or not separate):
            rows[START_TAG] = rows[marks.start]
        sides[side] = Side(segmenters[side], [*rows, *token_by_role.values()])
    vocabulary = Vocabulary(
        family=FAMILIES[config["model_type"]],
        sides=sides,
        separate=separate,
        token_by_role=token_by_role,
        decoder_start=marks.decoder_start or pad,
        specials=[],
        longest=config["max_position_embeddings"],
        ends_source=marks.ends_source,
    ).with_sides(sides)
    return Imported(vocabulary, {side: [*map(row_by_token[side].get, vocabulary.sides[side].table)] for side in SIDES})


def _tokens(package: CT2Package, side: str, rows: int, unknown: str) -> list[str]:
    tokens = package.tokens(side)
    if len(tokens) == rows - 1 and unknown not in tokens:  # older models leave it to CTranslate2 to add this
        tokens.append(unknown)
    if len(tokens) != rows:
        raise InputError(
            f"{package.path}: the {side} vocabulary has {len(tokens):,} tokens, and the model {rows:,} rows. "
            "Use the vocabulary that was converted with it."
        )
    return tokens


def _first_rows(names: Sequence[str]) -> dict[str, int]:
    """Give each row a name of its own. No text reaches a repeated token's later rows, but they share the softmax."""
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        rows[f"<unused {row}>" if name in rows else name] = row
    return rows


def _read_segmenters(package: CT2Package, tokens: dict[str, list[str]], specials: set[str]) -> dict[str, Segmenter]:
    """Return each side's SentencePiece model, or one that is made from the side's tokens where it has none."""
    files = _files_by_side(package)
    distinct_files = {file.name: file for file in files.values()}
    by_name = {name: _read_spm(package, file) for name, file in distinct_files.items()}
    listed = {side: [token for token in tokens[side] if token not in specials] for side in SIDES}
    is_shared = tokens["source"] == tokens["target"]
    if len(by_name) == 1 and "source" in files and (is_shared or "target" in files):
        [model] = by_name.values()
        if _is_the_sources_alone(model, listed):
            return {"source": model, "target": _from_tokens(listed["target"], model)}
    segmenters = {}
    for side in SIDES:
        if side in files:
            segmenters[side] = by_name[files[side].name]
            pieces = {
                piece for model in (by_name.values() if is_shared else [segmenters[side]]) for piece in model.scores
            }
            if sum(token in pieces for token in listed[side]) < FEWEST_PIECES * len(listed[side]):
                raise InputError(
                    f"{package.path}: {files[side].name} lacks many of the {side} vocabulary's tokens, such as "
                    f"{next(token for token in listed[side] if token not in pieces)!r}. Use the model that split its "
                    "training text, and name two such models source.spm and target.spm."
                )
        elif _has_many_word_starts(listed[side], len(listed[side])):
            raise InputError(
                f"{package.path}: the {side} vocabulary holds pieces of SentencePiece's. "
                f"Put the model that made them into the folder, as {side}.spm."
            )
        else:
            words = {SPACE + word: -1.0 for word in listed[side]}
            segmenters[side] = Segmenter(words, words=True, squeezes_spaces=True)
    return segmenters


def _is_the_sources_alone(model: Segmenter, listed: dict[str, list[str]]) -> bool:
    """Tell whether the source's table has the model's pieces, and the target's has those of another model.

    So it is in an Argos package from OPUS-MT. Argos only joins the target's pieces, and needs no model for that.
    """
    fits_source = len(model.scores.keys() & listed["source"]) >= FEWEST_PIECES * len(model.scores)
    foreign = [token for token in listed["target"] if token not in model.scores]
    return fits_source and _has_many_word_starts(foreign, len(listed["target"]))


def _has_many_word_starts(tokens: Sequence[str], table_size: int) -> bool:
    return sum(token.startswith(SPACE) for token in tokens) > table_size / 100


def _from_tokens(tokens: Sequence[str], source: Segmenter) -> Segmenter:
    """Make a unigram model that splits text into few of the listed tokens, and normalises it as the `source` does."""
    known = source.scores if source.merges is None else {}  # the scores of BPE are ranks
    scores = {token: known.get(token, TYPICAL_SCORE) for token in tokens if token}
    return replace(source, scores=scores, merges=None).restricted(scores)


def _files_by_side(package: CT2Package) -> dict[str, Traversable]:
    """A single SentencePiece model serves both sides, unless it is named for one."""
    files = package.segmenter_files
    named = {side: [file for file in files if NAMED_FOR[side].search(file.name)] for side in SIDES}
    if len(files) == 1 and not any(named.values()):
        return dict.fromkeys(SIDES, files[0])
    counts = [len(found) for found in named.values()]
    if max(counts) > 1 or sum(counts) != len(files):
        names = ", ".join(file.name for file in files)
        raise InputError(f"{package.path}: which side do {names} serve? Keep one source.spm and one target.spm.")
    return {side: found[0] for side, found in named.items() if found}


def _read_spm(package: CT2Package, file: Traversable) -> Segmenter:
    if not (segmenter := subword_model(file.read_bytes())):
        raise InputError(
            f"{package.path}: {file.name} is not a unigram or BPE model of SentencePiece's. Without it in the folder, "
            "text is split at spaces, so that you can apply another tokenizer yourself."
        )
    return segmenter
