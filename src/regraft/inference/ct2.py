"""Converts a torch model to CTranslate2, and measures how far the two agree."""

import ctypes
import sys
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from ctranslate2.converters import transformers as converters

from regraft.inference.ct2_backend import CT2Backend
from regraft.models.io import Model, logits_for
from regraft.parents.families import family_of, table_sizes

TOLERANCES = {"float32": 0.01, "int8": 0.3}
"""A converted model's log-probabilities may differ from torch's by this much, on average over tokens."""
SUPPRESSED_LOGIT = -1e4
CUBLAS = "libcublas.so.12"
"""CTranslate2's wheel needs this for a GPU. A torch that is built for CUDA 13 does not bring it."""

Pairs = Sequence[tuple[list[int], list[int]]]


class TokenNames(NamedTuple):
    """Gives the string by which CTranslate2 knows each id."""

    source: Sequence[str]
    target: Sequence[str]
    unknown: str


def load_cublas() -> None:
    """Load cuBLAS for CTranslate2, which would not look into pip's packages. Raise a ValueError if there is none."""
    from_pip = [path for folder in sys.path if (path := Path(folder, "nvidia", "cublas", "lib", CUBLAS)).exists()]
    try:
        ctypes.CDLL(str(from_pip[0]) if from_pip else CUBLAS)
    except OSError:
        raise ValueError(f"on a GPU it needs {CUBLAS}: pip install nvidia-cublas-cu12") from None


def suppress_in_bias(model: Model) -> None:
    """Move the generation config's suppressed tokens into the output bias, since a converted model has no config."""
    for token in model.generation_config.suppress_tokens or ():
        model.final_logits_bias[0, token] = SUPPRESSED_LOGIT


def convert(model: Model, names: TokenNames, quantization: str, folder: Path) -> None:
    """Convert the layers with the library's loader. Its vocabularies and start tokens suit only stock models."""
    config, family = model.config, family_of(model)
    if family.ct2_loader is None:
        raise ValueError(f"it has no loader for {family.name} models")
    # Some loaders delete each layer that they have read, so they get a copy that shares the weights.
    copy = deepcopy(model, {id(parameter): parameter for parameter in model.parameters()})
    with torch.no_grad():
        spec = getattr(converters, family.ct2_loader)().get_model_spec(copy)
    rows, end = table_sizes(config.to_dict()), names.target[config.eos_token_id]
    spec.config.eos_token, spec.config.unk_token = end, names.unknown
    if family.is_decoder_only:
        spec.register_vocabulary(_with_spare_rows(names.target, rows["target"]))
        spec.config.bos_token = end
        spec.config.layer_norm_epsilon = getattr(config, "rms_norm_eps", None) or config.layer_norm_epsilon
    else:
        spec.register_source_vocabulary(_with_spare_rows(names.source, rows["source"]))
        spec.register_target_vocabulary(_with_spare_rows(names.target, rows["target"]))
        start, bos = config.decoder_start_token_id, getattr(config, "bos_token_id", None)
        spec.config.bos_token = names.target[start if bos is None else bos]
        spec.config.decoder_start_token = names.target[start]
    spec.validate()
    spec.optimize(quantization=quantization)
    folder.mkdir(exist_ok=True)
    spec.save(str(folder))


def _with_spare_rows(names: Sequence[str], rows: int) -> list[str]:
    return [*names, *(f"<spare {row}>" for row in range(len(names), rows))]


@torch.no_grad()
def log_probabilities(model: Model, pairs: Pairs) -> Any:
    """Return the log-probability of every target token, in one flat array."""
    by_pair = []
    for source, target in pairs:
        ids, labels = torch.tensor([source], device=model.device), torch.tensor([target], device=model.device)
        by_pair.append(logits_for(model, ids, labels).log_softmax(dim=-1).gather(2, labels[..., None]).ravel().cpu())
    return np.concatenate(by_pair)


def log_probability_difference(translator: Any, names: TokenNames, pairs: Pairs, expected: Any) -> float:
    """Return the mean absolute difference between a converted model's log-probabilities and the `expected` ones."""
    backend = CT2Backend(translator, names.source, names.target)
    found = [backend.log_probabilities([pair])[0] for pair in pairs]
    return float(np.abs(np.concatenate(found) - expected).mean())
