"""Loads and saves models as stock Hugging Face folders."""

from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoModelForSeq2SeqLM

from regraft.errors import InputError

Model = Any
"""A transformers encoder-decoder. Its classes share no type that has `generate` and a typed forward."""

# It warns on each load of an untied head, and draws a bar for each file.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def load_model(folder: Path, **config: Any) -> Model:
    """In fp32, with `config` over the saved one. Runs no code from the folder, and leaves no tensor at random."""
    model, report = AutoModelForSeq2SeqLM.from_pretrained(
        folder,
        dtype=torch.float32,
        trust_remote_code=False,
        weights_only=True,
        local_files_only=True,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        **config,
    )
    for name, stored, wanted in sorted(report["mismatched_keys"]):
        raise InputError(
            f"{folder}: {name} has the shape {tuple(stored)}, and config.json asks for {tuple(wanted)}. "
            "Use the config that was saved with these weights."
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{folder} lacks {len(missing)} tensors, such as {missing[0]}. Give a whole encoder-decoder.")
    return model


def save_model(model: Model, folder: Path) -> None:
    # transformers calls every T5 tied. Other readers of the folder would believe it, and drop a separate head.
    model.config.tie_word_embeddings = model.get_output_embeddings().weight is model.get_input_embeddings().weight
    model.save_pretrained(folder)
