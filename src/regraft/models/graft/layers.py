"""Makes a model shallower, by keeping some of each stack's layers."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from regraft.parents.families import FAMILIES, read_config

LAYER_TENSOR = re.compile(r"((?:model\.|transformer\.)?(?:(encoder|decoder)\.)?(?:block|layers|h)\.)(\d+)(\..+)")


def spread(wanted: int, available: int) -> list[int]:
    """Choose evenly spaced layers. The first is always among them, because T5 keeps its position bias there."""
    return [round(index * (available - 1) / max(1, wanted - 1)) for index in range(wanted)]


def choose_layers(model: Path, wanted: Mapping[str, int | None]) -> dict[str, list[int]]:
    """Return the layers to keep of each stack that has more than are `wanted`, and put their number into the config."""
    config = read_config(model)
    keys = FAMILIES[config["model_type"]].layer_count_keys
    counts = {stack: config[key] for stack, key in keys.items()}
    kept = {stack: spread(most, counts[stack]) for stack, most in wanted.items() if most and most < counts[stack]}
    if kept:
        config |= {keys[stack]: len(kept.get(stack) or range(count)) for stack, count in counts.items()}
        if kinds := config.get("layer_types"):  # some layers see only a window
            config["layer_types"] = [kinds[layer] for layer in kept["decoder"]]
        (model / "config.json").write_text(json.dumps(config, indent=2))
    return kept


def with_layers(tensors: Mapping[str, Tensor], kept: Mapping[str, list[int]]) -> dict[str, Tensor]:
    """Leave out the other layers of the stacks in `kept`, and number the rest anew."""
    shallower = {}
    for name, tensor in tensors.items():
        if not (match := LAYER_TENSOR.fullmatch(name)) or (stack := match[2] or "decoder") not in kept:
            shallower[name] = tensor
        elif int(match[3]) in kept[stack]:
            shallower[f"{match[1]}{kept[stack].index(int(match[3]))}{match[4]}"] = tensor
    return shallower
