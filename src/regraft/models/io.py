"""Loads and saves models as stock Hugging Face folders."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from transformers import AutoModelForSeq2SeqLM

from regraft.base.errors import InputError, gist
from regraft.base.records import Record
from regraft.parents.families import FAMILIES, read_config, sized_config
from regraft.vocabulary.tables import SIDES, Vocabulary

Model = Any
"""A transformers encoder-decoder. Its classes share no type that has `generate` and a typed forward."""

WEIGHTS_FILE = "model.safetensors"
IGNORED = -100
"""Pads the labels."""

# It warns on each load of an untied head, and draws a bar for each file.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Around the first reading of a user's model."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each file's parser has errors of its own
        raise InputError(f"{name} does not load ({gist(error)}). Copy or save it again.") from None


def load_model(folder: Path, dropout: float | None = None) -> Model:
    """In fp32. Runs no code from the folder, and leaves no tensor at random."""
    config = read_config(folder)
    family = FAMILIES[config["model_type"]]
    changes: Record = {}
    if dropout is not None:
        changes = {key: min(dropout, config.get(key, 0.0)) for key in family.minor_dropout_keys}
        changes[family.dropout_key] = dropout
    model, report = AutoModelForSeq2SeqLM.from_pretrained(
        folder,
        dtype=torch.float32,
        trust_remote_code=False,
        weights_only=True,
        local_files_only=True,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        **changes,
    )
    for name, stored, wanted in sorted(report["mismatched_keys"]):
        raise InputError(
            f"{folder}: {name} has the shape {tuple(stored)}, and config.json asks for {tuple(wanted)}. "
            "Use the config that was saved with these weights."
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{folder} lacks {len(missing)} tensors, such as {missing[0]}. Give a whole encoder-decoder.")
    for name in family.fixed_tensors:
        model.get_parameter(name).requires_grad_(False)
    return model


def save_model(model: Model, folder: Path) -> None:
    if FAMILIES[model.config.model_type].declares_untied:
        # transformers calls every T5 tied. Other readers of the folder would believe it, and drop a separate head.
        model.config.tie_word_embeddings = model.get_output_embeddings().weight is model.get_input_embeddings().weight
    model.save_pretrained(folder)


def logits_for(model: Model, source: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """[pairs, target length, pieces], each place seeing the labels before it."""
    pad = model.config.pad_token_id
    before = labels.masked_fill(labels == IGNORED, pad).roll(1, dims=1)
    before[:, 0] = model.config.decoder_start_token_id
    logits: torch.Tensor = model(source, attention_mask=source != pad, decoder_input_ids=before, use_cache=False).logits
    return logits


def child_config(parent: Record, new: Vocabulary, prefix: str) -> Record:
    """The parent's `config.json` for another vocabulary, without what it says about the parent's own task."""
    kept = {key: value for key, value in parent.items() if key != "task_specific_params" and "_token_id" not in key}
    sizes = (len(new.sides[side].table) for side in SIDES)
    unset = dict.fromkeys(["bos_token_id", "forced_eos_token_id"] if "forced_eos_token_id" in parent else [])
    tokenizer = "MarianTokenizer" if new.family.two_sided else "TokenizersBackend"
    own = unset | _special_ids(new) | {"prefix": prefix, "tokenizer_class": tokenizer}
    return sized_config(kept, next(sizes), next(sizes), new.separate) | dict(new.family.config) | own


def write_checkpoint(tensors: dict[str, torch.Tensor], new: Vocabulary, folder: Path, **decoding: Any) -> None:
    """The weights, and a `generation_config.json` in which every id is the child's."""
    save_file(tensors, folder / WEIGHTS_FILE, metadata={"format": "pt"})
    target, settings = new.sides["target"], decoding | _special_ids(new)
    if target.first:
        settings["forced_bos_token_id"] = first = target.ids[target.first]
        # Early in its training, BART would give the forced token again and again, and no text.
        settings["bad_words_ids"] = [[first, first]]
    if new.family.pad_is_start:
        settings["suppress_tokens"] = [settings["pad_token_id"]]
    (folder / "generation_config.json").write_text(json.dumps(settings, indent=2))


def _special_ids(new: Vocabulary) -> Record:
    tokens = {role: token for role, token in new.named.items() if role != "unk_token"}
    ids = new.sides["target"].ids
    return {f"{role}_id": ids[token] for role, token in (tokens | {"decoder_start_token": new.start}).items()}
