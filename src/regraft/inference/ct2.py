"""A torch model as a CTranslate2 model, and how far the two agree."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from ctranslate2.converters import transformers as converters

from regraft.models.io import Model, logits_for
from regraft.parents.families import FAMILIES

TOLERANCES = {"float32": 0.01, "int8": 0.3}
"""Of the mean difference in a token's log-probability."""
NEVER = -1e4
"""The logit of a token that the model must not give."""

Pairs = Sequence[tuple[list[int], list[int]]]


class Names(NamedTuple):
    """What CTranslate2 calls each id."""

    source: Sequence[str]
    target: Sequence[str]
    unknown: str


def suppress_in_weights(model: Model) -> None:
    """`generate` suppresses tokens by its config, and CTranslate2 has no place for that but the weights."""
    for token in model.generation_config.suppress_tokens or ():
        model.final_logits_bias[0, token] = NEVER


def convert(model: Model, names: Names, quantization: str, folder: Path) -> None:
    """With the library's reading of the layers alone. Its vocabularies and start tokens hold only for stock models."""
    config = model.config
    with torch.no_grad():
        spec = getattr(converters, FAMILIES[config.model_type].export_loader)().get_model_spec(model)
    spec.register_source_vocabulary(list(names.source))
    spec.register_target_vocabulary(list(names.target))
    start, first = config.decoder_start_token_id, getattr(config, "bos_token_id", None)
    spec.config.eos_token, spec.config.unk_token = names.target[config.eos_token_id], names.unknown
    spec.config.bos_token = names.target[start if first is None else first]
    spec.config.decoder_start_token = names.target[start]
    spec.validate()
    spec.optimize(quantization=quantization)
    folder.mkdir(exist_ok=True)
    spec.save(str(folder))


@torch.no_grad()
def log_probabilities(model: Model, pairs: Pairs) -> Any:
    """Of all the targets' tokens."""
    found = []
    for source, target in pairs:
        ids, labels = (torch.tensor([own], device=model.device) for own in (source, target))
        found.append(logits_for(model, ids, labels).log_softmax(dim=-1).gather(2, labels[..., None]).ravel().cpu())
    return np.concatenate(found)


def difference(translator: Any, names: Names, pairs: Pairs, expected: Any) -> float:
    """The mean distance of a converted model from the `log_probabilities` of the torch model."""
    sources = [[names.source[index] for index in source] for source, _ in pairs]
    targets = [[names.target[index] for index in target[:-1]] for _, target in pairs]  # it adds the last token itself
    scored = translator.score_batch(sources, targets, max_batch_size=1, max_input_length=0)
    return float(np.abs(np.concatenate([result.log_probs for result in scored]) - expected).mean())
