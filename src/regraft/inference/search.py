"""Runs beam search by a model's generation config: in transformers, or in CTranslate2, which is faster."""

import logging
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from pathlib import Path
from typing import Any, Self, TypeVar

import ctranslate2
import torch

from regraft.inference.ct2 import (
    TOLERANCES,
    TokenNames,
    convert,
    load_cublas,
    log_probabilities,
    log_probability_difference,
    suppress_in_bias,
)
from regraft.inference.ct2_beams import CT2Beams, searches_alike
from regraft.inference.decoding import MAX_TOKENS, Beam, Ids
from regraft.models.hardware import is_out_of_memory, without_cudnn_attention
from regraft.models.io import Model, padded
from regraft.parents.families import table_sizes

Found = TypeVar("Found")


log = logging.getLogger(__name__)


class Search(ABC):
    name: str
    settings: Any
    """This is a transformers `GenerationConfig`. A search never changes it."""
    device: torch.device

    @property
    def max_tokens(self) -> int:
        """Return how many source tokens a batch should have on this device, counted once for each beam."""
        return MAX_TOKENS[self.device.type]

    @abstractmethod
    def __call__(self, batches: Sequence[Sequence[Ids]]) -> Iterator[Ids]:
        """Yield each source's output in order, without the decoder's start token."""

    def with_settings(self, **changes: Any) -> Self:
        """Return a search that shares this one's model, with some generation settings changed."""
        search = copy(self)
        search.settings = deepcopy(self.settings)
        search.settings.update(**changes)
        return search

    def starting_with(self, first_token: int) -> Self:
        """Return a search whose outputs start with `first_token`, which selects a multilingual model's language.

        A model that has no forced first token starts with text, so for it the token is ignored.
        """
        if self.settings.forced_bos_token_id is None:
            return self
        return self.with_settings(forced_bos_token_id=first_token, bad_words_ids=[[first_token, first_token]])


class Generate(Search):
    """Searches with transformers' `generate`."""

    name = "transformers"

    def __init__(self, model: Model, precision: str = "fp32") -> None:
        self.model, self.settings, self.precision = model, model.generation_config, precision
        self.device = model.device

    def __call__(self, batches: Sequence[Sequence[Ids]]) -> Iterator[Ids]:
        for batch in batches:
            yield from _halving_to_fit(self._generate, batch)

    @without_cudnn_attention()
    def _generate(self, batch: Sequence[Ids]) -> list[Ids]:
        pad = self.model.config.pad_token_id
        ids = padded(batch, pad).to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            outputs: torch.Tensor = self.model.generate(
                input_ids=ids, attention_mask=(ids != pad).long(), generation_config=self.settings
            )
        return outputs[:, 1:].tolist()


class Converted(Search):
    """Searches with a CTranslate2 copy of the model, in which each token's name is its id."""

    name = "ctranslate2"

    def __init__(self, model: Model, precision: str) -> None:
        """Put a copy on the model's device, and raise a ValueError if it does not give the model's probabilities.

        The model itself moves to the CPU, where the converter reads it, and so leaves a GPU's memory to the copy.
        """
        self.device = model.device
        placement = _placement(self.device)
        model.cpu()
        torch.cuda.empty_cache()
        self.settings, sizes = model.generation_config, table_sizes(model.config.to_dict())
        numbers = [str(index) for index in range(max(sizes.values()))]
        names = TokenNames(numbers[: sizes["source"]], numbers[: sizes["target"]], unknown="0")
        suppress_in_bias(model)
        with tempfile.TemporaryDirectory() as folder:
            convert(model, names, "float32", Path(folder))
            self.translator = ctranslate2.Translator(folder, **placement)
            sentence = [*range(3, min(11, *sizes.values()) - 1), model.config.eos_token_id]
            probe = [(sentence, sentence)]
            if (
                not log_probability_difference(self.translator, names, probe, log_probabilities(model, probe))
                <= TOLERANCES["float32"]
            ):
                raise ValueError("its probabilities differ")
            if precision == "int8":
                self.translator = ctranslate2.Translator(folder, compute_type="int8", **placement)
        self._beams = CT2Beams(self.translator, names.source, names.target)

    def __call__(self, batches: Sequence[Sequence[Ids]]) -> Iterator[Ids]:
        return (beam[0][0] for beam in self.beams(batches, self.settings.to_diff_dict()))

    def beams(self, batches: Sequence[Sequence[Ids]], settings: Mapping[str, Any]) -> Iterator[Beam]:
        """Yield all of each source's outputs, from a search with these generation settings."""
        if self.device.type == "cpu":
            yield from self._beams(batches, settings)
            return
        for batch in batches:  # one at a time, so that it can be tried again in halves
            yield from _halving_to_fit(lambda part: [*self._beams([part], settings)], batch)


def fastest_search(model: Model, precision: str) -> Search:
    """Choose the fastest search that gives `generate`'s outputs in fp32. int8 needs CTranslate2, and bf16 torch."""
    device = model.device
    if precision == "int8" or (precision == "fp32" and searches_alike(model.generation_config.to_diff_dict())):
        try:
            return Converted(model.cpu() if precision == "int8" else model, precision)
        # Its loader lacks the layout, or its CUDA libraries do not suit this machine.
        except (ValueError, AttributeError, KeyError, RuntimeError) as error:
            level = logging.WARNING if precision == "int8" else logging.INFO
            log.log(level, "CTranslate2 cannot run this model (%s), so transformers decodes it in fp32.", error)
    return Generate(model.to(device), precision)


def _placement(device: torch.device) -> dict[str, Any]:
    """Return the arguments with which CTranslate2 computes on a device. On a CPU, each thread takes its own batch."""
    if device.type == "cpu":
        return {"inter_threads": torch.get_num_threads(), "intra_threads": 1}
    load_cublas()
    return {"device": "cuda", "device_index": device.index}


def _halving_to_fit(search: Callable[[Sequence[Ids]], list[Found]], batch: Sequence[Ids]) -> list[Found]:
    """Search a batch, in halves if memory runs out. Its need depends on the outputs' lengths, so it is not known."""
    try:
        return search(batch)
    except (RuntimeError, MemoryError) as error:
        if len(batch) == 1 or not is_out_of_memory(error):
            raise
    middle = len(batch) // 2  # only here, after the handler, are the failed attempt's tensors free
    return _halving_to_fit(search, batch[:middle]) + _halving_to_fit(search, batch[middle:])
