"""Chooses low-rank adapters for a model that is too large to train whole, and adds them through peft."""

import math
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil
import torch
from safetensors import safe_open

from regraft.base.choices import Choice, Choices
from regraft.base.errors import InputError
from regraft.base.records import RecordFile
from regraft.base.step_folder import CHECKPOINTS, saved_updates
from regraft.config.schema import TrainConfig
from regraft.models.hardware import has_bf16
from regraft.models.io import LINEAR, WEIGHTS_FILE, Model, is_stored_in_bf16, load_model
from regraft.models.ranks import Ranks, join_ranks
from regraft.parents.families import FAMILIES, read_config
from regraft.training.freezing import matching_names

ALPHA = 32
"""With a fixed alpha, the best rate changes little with the rank."""
CHOSEN_RANK = 32
BYTES_PER_TRAINED_WEIGHT = 16
"""The weight, its gradient and Adam's two moments, each in fp32."""
USABLE_SHARE = 0.85
"""The rest of the memory is left for activations and adapters."""

RANK: RecordFile[Choice] = RecordFile("lora.json")
"""It lies among the checkpoints, so that a training keeps its adapters when it resumes on a larger device."""


class Footprint(NamedTuple):
    """The bytes that a training holds on one rank, before any activations."""

    weights: int
    whole: int
    with_adapters: int


def choose_adapters(cfg: TrainConfig, model: Path, has_new_rows: bool, folder: Path, choices: Choices) -> TrainConfig:
    """Set `lora_rank` if the whole model cannot be trained in the device's memory. Every rank calls this."""
    if cfg.lora_rank or cfg.shard or cfg.freeze or cfg.max_steps == 0:
        return cfg
    ranks, folder = join_ranks(), folder / CHECKPOINTS
    chosen = ranks.broadcast(RANK.read(folder) if ranks.is_first and (folder / RANK).exists() else None)
    if not chosen and not ranks.broadcast(saved_updates(folder)):
        needs = footprint(model, has_new_rows, _computes_in_bf16(cfg, ranks))
        if (chosen := rank_for(needs, min(ranks.gather(_memory(ranks))))) and ranks.is_first:
            RANK.write(folder, chosen)
    return choices.fill(cfg, "train.lora_rank", chosen["value"], chosen["reason"]) if chosen else cfg


def footprint(model: Path, has_new_rows: bool, in_bf16: bool) -> Footprint:
    """Count by the shapes in the weights' file. A table with new rows is trained beside the adapters."""
    config = read_config(model)
    with safe_open(model / WEIGHTS_FILE, "pt") as file:
        sizes = {name: math.prod(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
    weights, tables = sum(sizes.values()), sum(sizes.get(name, 0) for name in FAMILIES[config["model_type"]].tables)
    frozen = (weights - tables) * (2 if in_bf16 and is_stored_in_bf16(config) else 4)
    of_tables = tables * (BYTES_PER_TRAINED_WEIGHT if has_new_rows else 4)
    return Footprint(weights, weights * BYTES_PER_TRAINED_WEIGHT, frozen + of_tables)


def rank_for(needs: Footprint, memory: int) -> Choice | None:
    """Return None if the whole model fits, and refuse one that does not even fit with adapters."""
    if needs.whole <= USABLE_SHARE * memory:
        return None
    whole, with_adapters, has = (f"{size / 2**30:.1f} GiB" for size in (needs.whole, needs.with_adapters, memory))
    total = f"training all {needs.weights:,} weights takes {whole}, at {BYTES_PER_TRAINED_WEIGHT} bytes each"
    if needs.with_adapters > USABLE_SHARE * memory:
        raise InputError(
            f"The device has {has}, but {total}, and LoRA takes {with_adapters}, both before any activations. "
            "Choose a smaller parent, or set train.shard=true on several GPUs."
        )
    return {"value": CHOSEN_RANK, "reason": f"{total}, and the device has {has}; LoRA takes {with_adapters}"}


def load_for_training(folder: Path, cfg: TrainConfig) -> Model:
    """Load in fp32. Only the layers that adapters leave frozen stay in bf16, if they are stored and computed in it."""
    keeps_bf16 = bool(cfg.lora_rank) and not cfg.shard and _computes_in_bf16(cfg, join_ranks())
    model = load_model(folder, cfg.dropout, keeps_bf16)
    frozen = {parameter for layer in _linear_layers(model).values() for parameter in layer.parameters()}
    for parameter in set(model.parameters()) - frozen:
        parameter.data = parameter.data.float()
    return model


def add_adapters(model: Model, cfg: TrainConfig, seed: int) -> Callable[[], object]:
    """Add adapters in place and freeze everything else. Return a function that merges them into a stock model."""
    from peft import LoraConfig, get_peft_model  # importing peft takes seconds

    layers = _linear_layers(model)
    dtype = next(iter(layers.values())).weight.dtype
    targets = sorted(matching_names(layers, cfg.lora_layers or ["*"], "train.lora_layers"))
    torch.manual_seed(seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft finds out by itself that GPT-2's are transposed
        adapted = get_peft_model(model, LoraConfig(r=cfg.lora_rank or 0, lora_alpha=ALPHA, target_modules=targets))

    def merge() -> None:
        for parameter in adapted.merge_and_unload().parameters():
            parameter.data = parameter.data.to(dtype)

    return merge


def _linear_layers(model: Model) -> dict[str, Model]:
    head = model.get_output_embeddings()
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, LINEAR) and layer is not head}


def _computes_in_bf16(cfg: TrainConfig, ranks: Ranks) -> bool:
    return cfg.precision == "bf16" or (cfg.precision == "auto" and has_bf16(ranks.device))


def _memory(ranks: Ranks) -> int:
    if ranks.device.type == "cuda":
        return int(torch.cuda.get_device_properties(ranks.device).total_memory)
    return int(psutil.virtual_memory().total // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
