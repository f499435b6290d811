"""All that differs between the families of parents."""

import json
from dataclasses import dataclass
from pathlib import Path

from regraft.errors import InputError


@dataclass(frozen=True)
class Family:
    name: str
    vocab_tensors: tuple[str, ...]
    """Every name under which a checkpoint may store a tensor that has a row for each piece."""
    dropout_keys: tuple[str, ...]
    stale_keys: tuple[str, ...]
    """Entries of `config.json` that describe the parent's own task or tokenizer."""
    overflows_in_fp16: bool


T5 = Family(
    name="T5, Flan-T5 and mT5",
    vocab_tensors=("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "lm_head.weight"),
    dropout_keys=("dropout_rate",),
    stale_keys=("task_specific_params", "tokenizer_class"),
    overflows_in_fp16=True,
)
FAMILIES = {"t5": T5, "mt5": T5}


def family_of(folder: Path, name: str | None = None) -> Family:
    """The family of the model in `folder`, which messages call `name`."""
    try:
        model_type = json.loads((folder / "config.json").read_bytes())["model_type"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{name or folder}: config.json names no model_type. Save the model again.") from None
    if model_type not in FAMILIES:
        known = "; ".join(dict.fromkeys(family.name for family in FAMILIES.values()))
        raise InputError(f"{name or folder} is a {model_type} model. The parents that work are {known}.")
    return FAMILIES[model_type]
