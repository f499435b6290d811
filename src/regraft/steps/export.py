"""The `export` step: a CTranslate2 model with its tokenizer, checked against the torch model."""

import logging
import tempfile
from pathlib import Path

import ctranslate2
import numpy as np
import torch

from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import ExportConfig
from regraft.inference.ct2 import TOLERANCES, Names, convert, difference, log_probabilities, suppress_in_weights
from regraft.models.io import load_model
from regraft.vocabulary.hf_tokenizer import copy_tokenizer, read_vocabulary

CHECKED_PAIRS = 16

log = logging.getLogger(__name__)


def export(cfg: ExportConfig, tokenize: Path, train: Path, out: Path) -> Record:
    folder, vocabulary = train / "model", read_vocabulary(train / "model")
    model, dev = load_model(folder), TokenizedPairs(tokenize, "dev")
    names = Names(vocabulary.sides["source"].table, vocabulary.sides["target"].table, vocabulary.named["unk_token"])
    suppress_in_weights(model)
    rows = np.argsort(dev.widths, kind="stable")[len(dev.rows) // 2 :][:CHECKED_PAIRS]
    pairs = [(dev.source[row], dev.target[row]) for row in rows]
    expected = log_probabilities(model, pairs)

    differences: dict[str, float] = {}
    with tempfile.TemporaryDirectory(dir=out) as exact:
        # Rounding to int8 could hide a fault, so the conversion is checked in float32 first.
        for quantization, target in {"float32": Path(exact), cfg.quantization: out / "ctranslate2"}.items():
            convert(model, names, quantization, target)
            found = difference(
                ctranslate2.Translator(str(target), intra_threads=torch.get_num_threads()), names, pairs, expected
            )
            if not found <= TOLERANCES[quantization]:
                remedy = "export.quantization=float32" if differences else "export.enabled=false"
                raise InputError(
                    f"The {quantization} export's log-probabilities are off by {found:.2g} a token, "
                    f"and may be by {TOLERANCES[quantization]}. Set {remedy}; the training is kept."
                )
            differences[quantization] = found
    copy_tokenizer(folder, out / "ctranslate2")
    log.info("%s, within %.1g of the model's log-probabilities", cfg.quantization, differences[cfg.quantization])
    first = vocabulary.sides["target"].first
    return {
        "quantization": cfg.quantization,
        "target_prefix": [first] if first else [],
        "log_probability_differences": differences,
    }
