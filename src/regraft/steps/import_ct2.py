"""Imports a CTranslate2 model as a stock transformers model, and checks the one against the other."""

import logging
from pathlib import Path
from random import Random

import ctranslate2
import numpy as np
from transformers import AutoConfig

from regraft.base.errors import InputError
from regraft.inference.ct2 import TOLERANCES, log_probabilities
from regraft.models.imported import stock_tensors
from regraft.models.io import Model, child_config, explain_load_errors, load_model, write_checkpoint
from regraft.parents.ct2_package import CT2Package
from regraft.parents.ct2_shape import START_TAG, read_marks, stock_config
from regraft.vocabulary.hf_tokenizer import write_vocabulary
from regraft.vocabulary.imported import Imported, import_vocabulary
from regraft.vocabulary.tables import SIDES

CHECKED_LENGTHS = (1, 3, 8, 15, 30)

log = logging.getLogger(__name__)


def import_model(package: CT2Package, folder: Path) -> int:
    """Write the model and its tokenizer to a new `folder`, and return its number of parameters."""
    config = stock_config(package)
    with explain_load_errors(str(package.path)):
        imported = import_vocabulary(package, config)
        vocabulary = imported.vocabulary
        write_vocabulary(vocabulary, folder)
        AutoConfig.for_model(**child_config(config, vocabulary, config["prefix"])).save_pretrained(folder)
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
    source_side, target_side = (vocabulary.sides[side] for side in SIDES)
    names = {side: package.tokens(side) for side in SIDES}
    drawable = {
        side: [table.ids[piece] for piece in table.segmenter.scores if piece in table.ids]
        for side, table in vocabulary.sides.items()
    }

    def draw(side: str, count: int) -> tuple[list[int], list[str]]:
        """Return the same tokens as ids of the import, and by the names that CTranslate2 knows."""
        ids = rng.choices(drawable[side], k=count)
        return ids, [names[side][old_rows[side][index] or 0] for index in ids]

    start = [source_side.ids[START_TAG]] if marks.adds_source_start else []
    end = [source_side.ids[marks.end]] if marks.ends_source else []
    end_by_caller = [marks.end] if marks.ends_source and not marks.adds_source_end else []
    pairs, sources, targets = [], [], []
    for length in CHECKED_LENGTHS:
        (source_ids, source), (target_ids, target) = (draw(side, min(length, vocabulary.longest - 2)) for side in SIDES)
        pairs.append(([*start, *source_ids, *end], [*target_ids, target_side.ids[marks.end]]))
        sources.append(source + end_by_caller)
        targets.append(target)
    files = {file.name: file.read_bytes() for file in package.model_files}
    scored = ctranslate2.Translator(str(package.path), files=files, compute_type="float32").score_batch(
        sources, targets
    )
    expected = np.concatenate([result.log_probs for result in scored])
    return float(np.abs(log_probabilities(model, pairs) - expected).mean())
