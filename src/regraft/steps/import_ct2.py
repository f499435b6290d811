"""Imports a CTranslate2 model as a stock transformers model, and checks the one against the other."""

import logging
from pathlib import Path
from random import Random

import ctranslate2
import torch
from transformers import AutoConfig

from regraft.base.errors import InputError
from regraft.inference.ct2 import TOLERANCES, TokenNames, log_probabilities, log_probability_difference
from regraft.models.imported import stock_tensors
from regraft.models.io import Model, explain_load_errors, load_model, write_checkpoint, write_child_config
from regraft.parents.ct2_package import CT2Package
from regraft.parents.ct2_shape import START_TAG, read_marks, stock_config
from regraft.vocabulary.imported import Imported, import_vocabulary
from regraft.vocabulary.tables import SIDES, Side

CHECKED_LENGTHS = (1, 3, 8, 15, 30)

log = logging.getLogger(__name__)


def import_model(package: CT2Package, folder: Path) -> int:
    """Write the model and its tokenizer to a new `folder`, and return its number of parameters."""
    config = stock_config(package)
    with explain_load_errors(str(package.path)):
        imported = import_vocabulary(package, config)
        vocabulary = imported.vocabulary
        write_child_config(config, vocabulary, config["prefix"], folder)
        AutoConfig.from_pretrained(folder).save_pretrained(folder)  # fills in the defaults
        write_checkpoint(stock_tensors(package.variables(), config, imported), vocabulary, folder)
        model = load_model(folder)
        distance = _distance(model, package, imported)
    if not distance <= TOLERANCES["float32"]:  # NaN fails too
        raise InputError(
            f"{package.path} has some part that the import does not know: its log-probabilities are off by "
            f"{distance:.2g} a token, and may be by {TOLERANCES['float32']}. Choose another parent."
        )
    log.info("imported as a %s model, within %.1g of CTranslate2's log-probabilities", config["model_type"], distance)
    for side in SIDES:
        if vocabulary.sides[side].segmenter.words:
            log.info("the %s has no SentencePiece model, so its text is split at spaces alone", side)
    return int(model.num_parameters())


def _distance(model: Model, package: CT2Package, imported: Imported) -> float:
    """Score pairs of random tokens with both models, and return the mean difference between log-probabilities."""
    (vocabulary, old_rows), marks, rng = imported, read_marks(package), Random(0)
    source, target = (vocabulary.sides[side] for side in SIDES)

    def draw(side: Side, count: int) -> list[int]:
        rows = [side.ids[piece] for piece in side.segmenter.scores if piece in side.ids]
        return rng.choices(rows, k=min(count, vocabulary.longest - 2))

    def old_names(side: str) -> list[str]:
        tokens = [*package.tokens(side), marks.unknown]  # older models do not list the unknown token
        return [tokens[row or 0] for row in old_rows[side]]

    pairs = [(draw(source, length), [*draw(target, length), target.ids[marks.end]]) for length in CHECKED_LENGTHS]
    start = [source.ids[START_TAG]] if marks.adds_source_start else []
    end = [source.ids[marks.end]] if marks.ends_source else []
    expected = log_probabilities(model, [(start + ids + end, labels) for ids, labels in pairs])
    if not marks.adds_source_end:  # CTranslate2 adds the start itself, but may leave the end to its caller
        pairs = [(ids + end, labels) for ids, labels in pairs]
    files = {file.name: file.read_bytes() for file in package.model_files}
    threads = torch.get_num_threads()
    translator = ctranslate2.Translator(str(package.path), files=files, compute_type="float32", intra_threads=threads)
    names = TokenNames(old_names("source"), old_names("target"), marks.unknown)
    return log_probability_difference(translator, names, pairs, expected)
