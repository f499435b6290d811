"""The `export` step: a CTranslate2 model with its tokenizer, checked against the torch model."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch
from ctranslate2.converters import transformers as converters

from regraft.errors import InputError
from regraft.models import Model, load_model, logits_for
from regraft.schema import ExportConfig
from regraft.storage import Record
from regraft.tokenizer import copy_tokenizer, read_vocabulary
from regraft.tokens import TokenizedPairs
from regraft.vocabulary import SIDES, Vocabulary

CHECKED_PAIRS = 16
TOLERANCES = {"float32": 0.01, "int8": 0.3}
"""Of the mean difference in a token's log-probability."""
NEVER = -1e4
"""The logit of a token that the model must not give."""

log = logging.getLogger(__name__)


def export(cfg: ExportConfig, tokenize: Path, train: Path, out: Path) -> Record:
    folder, vocabulary = train / "model", read_vocabulary(train / "model")
    model, dev = load_model(folder), TokenizedPairs(tokenize, "dev")
    # `generate` suppresses tokens by its config, and CTranslate2 has no place for that but the weights.
    for token in model.generation_config.suppress_tokens or ():
        model.final_logits_bias[0, token] = NEVER
    rows = np.argsort(dev.widths, kind="stable")[len(dev.rows) // 2 :][:CHECKED_PAIRS]
    pairs = [(dev.source[row], dev.target[row]) for row in rows]
    expected = np.concatenate([_log_probabilities(model, *pair) for pair in pairs])

    differences: dict[str, float] = {}
    with tempfile.TemporaryDirectory(dir=out) as exact:
        # Rounding to int8 could hide a fault, so the conversion is checked in float32 first.
        for quantization, target in {"float32": Path(exact), cfg.quantization: out / "ctranslate2"}.items():
            _convert(model, vocabulary, quantization, target)
            difference = float(np.abs(_exported_log_probabilities(target, vocabulary, pairs) - expected).mean())
            if not difference <= TOLERANCES[quantization]:
                remedy = "export.quantization=float32" if differences else "export.enabled=false"
                raise InputError(
                    f"The {quantization} export's log-probabilities are off by {difference:.2g} a token, "
                    f"and may be by {TOLERANCES[quantization]}. Set {remedy}; the training is kept."
                )
            differences[quantization] = difference
    copy_tokenizer(folder, out / "ctranslate2")
    log.info("%s, within %.1g of the model's log-probabilities", cfg.quantization, differences[cfg.quantization])
    first = vocabulary.sides["target"].first
    return {
        "quantization": cfg.quantization,
        "target_prefix": [first] if first else [],
        "log_probability_differences": differences,
    }


def _convert(model: Model, vocabulary: Vocabulary, quantization: str, folder: Path) -> None:
    """With the library's reading of the layers alone. Its vocabularies and start tokens hold only for stock models."""
    with torch.no_grad():
        spec = getattr(converters, vocabulary.family.export_loader)().get_model_spec(model)
    spec.register_source_vocabulary(list(vocabulary.sides["source"].table))
    spec.register_target_vocabulary(list(vocabulary.sides["target"].table))
    spec.config.eos_token, spec.config.unk_token = vocabulary.named["eos_token"], vocabulary.named["unk_token"]
    spec.config.bos_token = vocabulary.named.get("bos_token", vocabulary.start)
    spec.config.decoder_start_token = vocabulary.start
    spec.validate()
    spec.optimize(quantization=quantization)
    folder.mkdir(exist_ok=True)
    spec.save(str(folder))


@torch.no_grad()
def _log_probabilities(model: Model, source: list[int], target: list[int]) -> Any:
    labels = torch.tensor([target])
    return logits_for(model, torch.tensor([source]), labels).log_softmax(dim=-1).gather(2, labels[..., None]).ravel()


def _exported_log_probabilities(folder: Path, vocabulary: Vocabulary, pairs: list[tuple[list[int], list[int]]]) -> Any:
    sources, targets = (
        [[vocabulary.sides[side].table[index] for index in ids] for ids in column]
        for side, column in zip(SIDES, zip(*pairs, strict=True), strict=True)
    )
    # It adds the target's last token itself.
    scored = ctranslate2.Translator(str(folder), intra_threads=torch.get_num_threads()).score_batch(
        sources, [target[:-1] for target in targets], max_batch_size=1, max_input_length=0
    )
    return np.concatenate([result.log_probs for result in scored])
