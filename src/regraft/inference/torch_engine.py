"""Makes an engine of any model that transformers loads."""

from dataclasses import replace
from pathlib import Path

import torch
from transformers import GenerationConfig

from regraft.base.records import Record
from regraft.inference.backend import Backend
from regraft.inference.engine import Engine
from regraft.inference.sampling import Sampler
from regraft.inference.torch_backends import fastest_backend, settings_of
from regraft.models.hardware import CPU, choose_device, memory_bounded_by, room_for_model
from regraft.models.io import Model, explain_load_errors, load_model
from regraft.parents.direction import Direction
from regraft.parents.families import family_of
from regraft.parents.prompt import Tokenizer
from regraft.vocabulary.hf_tokenizer import open_tokenizer


def load_engine(
    folder: Path, beam: int | None, precision: str, samples: int | None = None, changes: Record | None = None
) -> Engine:
    """`changes` replace entries of the model's generation config."""
    model, tokenizer = load_with_tokenizer(folder, CPU if precision == "int8" else choose_device())
    config = model.generation_config
    config.update(**changes or {})
    config.num_beams = beam or config.num_beams
    return fastest_engine(model, tokenizer, precision, samples)


def load_with_tokenizer(folder: Path, device: torch.device) -> tuple[Model, Tokenizer]:
    with explain_load_errors(str(folder)), room_for_model():
        model, tokenizer = load_model(folder).to(device), open_tokenizer(folder)
    if tokenizer.needs_instruction:  # its own settings are for chatting: it samples, and may end with other tokens
        [end] = tokenizer.encode("", "target")
        model.config.eos_token_id = end
        model.generation_config = GenerationConfig(eos_token_id=end, pad_token_id=end, early_stopping=True)
    return model, tokenizer


def fastest_engine(model: Model, tokenizer: Tokenizer, precision: str, samples: int | None = None) -> Engine:
    """This takes the model over: it may move to the CPU, and its output bias may change."""
    device = model.device
    with room_for_model():  # the conversion for CTranslate2 copies it
        engine = engine_with(fastest_backend(model, precision), model, tokenizer)
        return replace(engine, sampler=Sampler(model.to(device), samples, precision)) if samples else engine


def engine_with(backend: Backend, model: Model, tokenizer: Tokenizer) -> Engine:
    """Return an engine that has the model's own prefix and generation config."""
    family = family_of(model)
    prompt = family.prompt(tokenizer, getattr(model.config, "prefix", None) or "", Direction())
    return Engine(family, tokenizer, prompt, backend, settings_of(model), memory_bounded_by=memory_bounded_by)
