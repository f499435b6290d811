"""Adds low-rank adapters to a model, through peft."""

from collections.abc import Callable

import torch

from regraft.config.schema import TrainConfig
from regraft.models.io import Model
from regraft.training.freezing import matching_names

ALPHA = 32
"""With a fixed alpha, the best rate changes little with the rank."""


def add_adapters(model: Model, cfg: TrainConfig, seed: int) -> Callable[[], object]:
    """Add adapters in place and freeze everything else. Return a function that merges them into a stock model."""
    from peft import LoraConfig, get_peft_model  # importing peft takes seconds

    head = model.get_output_embeddings()
    linear = [name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear) and layer is not head]
    targets = sorted(matching_names(linear, cfg.lora_layers or ["*"], "train.lora_layers"))
    torch.manual_seed(seed)
    adapted = get_peft_model(model, LoraConfig(r=cfg.lora_rank or 0, lora_alpha=ALPHA, target_modules=targets))
    return lambda: adapted.merge_and_unload()
