"""Makes an engine of any model that transformers loads."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from regraft.base.records import Record
from regraft.inference.backend import Backend, Ids
from regraft.inference.engine import Engine
from regraft.inference.sampling import Sampler
from regraft.inference.torch_backends import fastest_backend, settings_of
from regraft.models.hardware import CPU, choose_device, memory_bounded_by, room_for_model
from regraft.models.io import Model, explain_load_errors, load_model
from regraft.parents.families import FAMILIES
from regraft.parents.prompt import Prompt
from regraft.vocabulary.hf_tokenizer import encode, load_tokenizer, piece_ids


class StockTokenizer:
    """A transformers tokenizer as the engine uses it."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        languages = getattr(tokenizer, "lang_token_to_id", {})
        self.ids = piece_ids(tokenizer, "source") | languages
        self._language_ids = set(languages.values())  # M2M100's tokenizer need not count them as special
        self.max_length: int = tokenizer.model_max_length
        self.unknown = piece_ids(tokenizer, "target").get(tokenizer.unk_token)
        self._pieces = {index: piece for piece, index in self.ids.items()}

    def encode(self, text: str) -> Ids:
        return encode(self._tokenizer, [text], "source")[0]

    def decode(self, ids: Ids) -> str:
        text_ids = [index for index in ids if index not in self._language_ids]
        return str(self._tokenizer.decode(text_ids, skip_special_tokens=True))

    def source_text(self, ids: Ids) -> str:
        if not getattr(self._tokenizer, "separate_vocabs", False):
            return self.decode(ids)
        pieces = [self._pieces[index] for index in ids]
        specials = self._tokenizer.all_special_tokens
        return str(self._tokenizer.spm_source.decode_pieces([piece for piece in pieces if piece not in specials]))


def load_engine(
    folder: Path, beam: int | None, precision: str, samples: int | None = None, changes: Record | None = None
) -> Engine:
    """`changes` replace entries of the model's generation config."""
    model, tokenizer = load_with_tokenizer(folder, CPU if precision == "int8" else choose_device())
    config = model.generation_config
    config.update(**changes or {})
    config.num_beams = beam or config.num_beams
    return fastest_engine(model, tokenizer, precision, samples)


def load_with_tokenizer(folder: Path, device: torch.device) -> tuple[Model, StockTokenizer]:
    with explain_load_errors(str(folder)), room_for_model():
        return load_model(folder).to(device), StockTokenizer(load_tokenizer(folder))


def fastest_engine(model: Model, tokenizer: StockTokenizer, precision: str, samples: int | None = None) -> Engine:
    """This takes the model over: it may move to the CPU, and its output bias may change."""
    device = model.device
    with room_for_model():  # the conversion for CTranslate2 copies it
        engine = engine_with(fastest_backend(model, precision), model, tokenizer)
        return replace(engine, sampler=Sampler(model.to(device), samples, precision)) if samples else engine


def engine_with(backend: Backend, model: Model, tokenizer: StockTokenizer) -> Engine:
    """Return an engine that has the model's own prefix and generation config."""
    family, prefix = FAMILIES[model.config.model_type], getattr(model.config, "prefix", None) or ""
    prompt = Prompt(tokenizer.encode, prefix)
    return Engine(family, tokenizer, prompt, backend, settings_of(model), memory_bounded_by=memory_bounded_by)
