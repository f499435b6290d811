"""The `export` step: a CTranslate2 model with its tokenizer, checked against the torch model."""

import gc
import hashlib
import logging
import tempfile
from pathlib import Path

import numpy as np
import torch

from regraft.base.errors import InputError
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import ExportConfig
from regraft.inference import ct2
from regraft.inference.ct2_backend import load_converted
from regraft.inference.export_engine import ORIGIN
from regraft.models.io import WEIGHTS_FILE, Model, load_model
from regraft.reports.records import ExportStats
from regraft.training.rival import tokens_for
from regraft.vocabulary.hf_tokenizer import copy_tokenizer, read_vocabulary

CHECKED_PAIRS = 16

log = logging.getLogger(__name__)


def export(cfg: ExportConfig, tokenize: Path, train: Path, out: Path) -> ExportStats:
    """Convert the trained model into `out/ctranslate2`, and refuse a conversion that scores dev pairs differently."""
    folder = train / "model"
    vocabulary = read_vocabulary(folder)
    if vocabulary.family.ct2_loader is None:
        raise InputError(
            f"{vocabulary.family.name} models cannot be exported to CTranslate2. "
            "Set export.enabled=false; the training is kept."
        )
    dev = TokenizedPairs(tokens_for(train, tokenize), "dev")
    source, target = vocabulary.sides["source"], vocabulary.sides["target"]
    names = ct2.TokenNames(source.table, target.table, vocabulary.token_by_role["unk_token"])
    by_length = np.argsort(dev.widths, kind="stable")
    median = len(by_length) // 2
    rows = by_length[median : median + CHECKED_PAIRS]
    pairs = [(dev.source[row], dev.target[row]) for row in rows]
    expected = ct2.log_probabilities(_load(folder), pairs)

    differences: dict[str, float] = {}
    with tempfile.TemporaryDirectory(dir=out) as float32_folder:
        # Rounding to int8 could hide a fault, so the conversion is checked in float32 first.
        destinations = {"float32": Path(float32_folder), cfg.quantization: out / "ctranslate2"}
        for quantization, destination in destinations.items():
            ct2.convert(_load(folder), names, quantization, destination)
            gc.collect()  # so that the weights are in memory only once at a time
            translator = load_converted(str(destination), vocabulary.family, intra_threads=torch.get_num_threads())
            distance = ct2.log_probability_difference(translator, names, pairs, expected)
            del translator  # frees its copy of the weights before the next conversion
            if not distance <= ct2.TOLERANCES[quantization]:  # NaN fails too
                remedy = "export.quantization=float32" if differences else "export.enabled=false"
                raise InputError(
                    f"The {quantization} export's log-probabilities are off by {distance:.2g} a token, "
                    f"and may be by {ct2.TOLERANCES[quantization]}. Set {remedy}; the training is kept."
                )
            differences[quantization] = distance
    copy_tokenizer(folder, out / "ctranslate2")
    with (folder / WEIGHTS_FILE).open("rb") as weights:
        ORIGIN.write(out / "ctranslate2", {"weights_sha256": hashlib.file_digest(weights, "sha256").hexdigest()})
    log.info("%s, within %.1g of the model's log-probabilities", cfg.quantization, differences[cfg.quantization])
    return {
        "quantization": cfg.quantization,
        "target_prefix": [target.first_token] if target.first_token else [],
        "log_probability_differences": differences,
    }


def _load(folder: Path) -> Model:
    model = load_model(folder)
    ct2.suppress_in_bias(model)
    return model
