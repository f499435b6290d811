"""Loads any model's folder through transformers, for the translator."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from regraft.base.records import Record
from regraft.inference.decoding import Beam, Ids
from regraft.inference.engine import DEFAULT_MAX_LENGTH, Beams, Engine
from regraft.inference.sampling import Sampler
from regraft.inference.search import Converted, Generate, fastest_search
from regraft.models.hardware import CPU, choose_device, memory_bounded_by, room_for_model
from regraft.models.io import IGNORED_LABEL, explain_load_errors, load_model, logits_for, padded
from regraft.vocabulary.hf_tokenizer import encode, load_tokenizer, piece_ids

SCORED_AT_ONCE = 16
"""This many outputs are scored in one pass. Each has a logit for every piece at every position."""


def load_engine(
    folder: Path, beam: int | None, precision: str, samples: int | None = None, changes: Record | None = None
) -> Engine:
    """`changes` replace entries of the model's generation config."""
    device = CPU if precision == "int8" else choose_device()
    with explain_load_errors(str(folder)), room_for_model():
        model, tokenizer = load_model(folder).to(device), load_tokenizer(folder)
    config = model.generation_config
    config.update(**changes or {})
    config.num_beams, config.max_length = beam or config.num_beams or 1, config.max_length or DEFAULT_MAX_LENGTH
    with room_for_model():
        search = fastest_search(model, precision)
    beams = search.beams if isinstance(search, Converted) else _GeneratedBeams(Generate(model, precision))

    sampler = _within_memory(Sampler(model.to(device), samples, precision), "the samples") if samples else None
    settings = {key: value for key, value in config.to_diff_dict().items() if key[0] != "_"}
    prefix = getattr(model.config, "prefix", None) or ""
    within_memory = _within_memory(beams, "the beam")
    return Engine(_StockTokenizer(tokenizer), within_memory, settings, prefix, search.max_tokens, sampler=sampler)


def _within_memory(beams: Beams, what_to_lower: str) -> Beams:
    def search(batches: Sequence[Sequence[Ids]], settings: Mapping[str, Any]) -> Iterator[Beam]:
        with memory_bounded_by(what_to_lower):
            yield from beams(batches, settings)

    return search


class _StockTokenizer:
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


class _GeneratedBeams:
    """Searches with `generate`, and scores afterwards: its own scores would keep the logits of every step."""

    def __init__(self, search: Generate) -> None:
        self._search = search

    def __call__(self, batches: Sequence[Sequence[Ids]], settings: Mapping[str, Any]) -> Iterator[Beam]:
        count, end = settings["num_beams"], settings["eos_token_id"]
        search = self._search.with_settings(**{**settings, "num_return_sequences": count})
        for batch in batches:
            sources = [source for source in batch for _ in range(count)]
            outputs = [ids[: ids.index(end) + 1] if end in ids else ids for ids in search([batch])]
            scores = [
                score
                for first in range(0, len(sources), SCORED_AT_ONCE)
                for score in self._scores(*(side[first : first + SCORED_AT_ONCE] for side in (sources, outputs)))
            ]
            scored = zip(outputs, scores, strict=True)
            yield from ([*islice(scored, count)] for _ in batch)

    @torch.no_grad()
    def _scores(self, sources: Sequence[Ids], outputs: Sequence[Ids]) -> list[float]:
        model = self._search.model
        source, labels = (
            padded(side, pad).to(model.device)
            for side, pad in ((sources, model.config.pad_token_id), (outputs, IGNORED_LABEL))
        )
        logits = logits_for(model, source, labels).flatten(0, 1)
        losses = torch.nn.functional.cross_entropy(logits, labels.ravel(), reduction="none").view_as(labels)
        return (-losses.sum(dim=1) / (labels != IGNORED_LABEL).sum(dim=1)).tolist()
