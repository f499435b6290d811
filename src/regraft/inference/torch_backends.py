"""The backends that search with a torch model: transformers itself, or a copy in CTranslate2, which is faster."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import torch

from regraft.inference import ct2
from regraft.inference.backend import Backend, Batches, Beam, Ids, SearchSettings
from regraft.inference.ct2_backend import CT2Backend, ct2_matches_generate, load_converted
from regraft.models.hardware import is_out_of_memory, without_cudnn_attention
from regraft.models.io import IGNORED_LABEL, Model, logits_for, padded, padded_sources
from regraft.parents.families import family_of, table_sizes

Found = TypeVar("Found")

SCORED_AT_ONCE = 16
"""This many outputs are scored in one pass. Each has a logit for every piece at every position."""

log = logging.getLogger(__name__)


class Generate(Backend):
    """Searches with transformers' `generate`, and scores afterwards: its own scores would keep every step's logits."""

    name = "transformers"

    def __init__(self, model: Model, precision: str = "fp32") -> None:
        self.model, self.precision, self.device_type = model, precision, model.device.type

    def best(self, batches: Batches, settings: SearchSettings) -> Iterator[Ids]:
        for batch in batches:
            yield from _halving_to_fit(partial(self._generate, settings=settings, count=1), batch)

    def beams(self, batches: Batches, settings: SearchSettings) -> Iterator[Beam]:
        count = settings.num_beams
        for batch in batches:
            sources = [source for source in batch for _ in range(count)]
            outputs = _halving_to_fit(partial(self._generate, settings=settings, count=count), batch)
            parts = (slice(first, first + SCORED_AT_ONCE) for first in range(0, len(sources), SCORED_AT_ONCE))
            scores = [score for part in parts for score in self._scores(sources[part], outputs[part])]
            scored = zip(outputs, scores, strict=True)
            yield from ([*islice(scored, count)] for _ in batch)

    def scores(self, source: Ids, outputs: Sequence[Ids]) -> list[float]:
        means = self._scores([source] * len(outputs), outputs)
        return [mean * len(ids) for mean, ids in zip(means, outputs, strict=True)]

    @without_cudnn_attention()
    def _generate(self, batch: Sequence[Ids], settings: SearchSettings, count: int) -> list[Ids]:
        """Return the `count` best outputs of the first source, then those of the second, and so on."""
        model, config, end = self.model, deepcopy(self.model.generation_config), settings.eos_token_id
        config.update(**settings.as_config() | {"num_return_sequences": count})
        with torch.autocast(self.device_type, torch.bfloat16, enabled=self.precision == "bf16"):
            found = family_of(model).generate(model, padded_sources(model, batch), config)
        return [ids[: ids.index(end) + 1] if end in ids else ids for ids in found.tolist()]

    @torch.no_grad()
    def _scores(self, sources: Sequence[Ids], outputs: Sequence[Ids]) -> list[float]:
        source = padded_sources(self.model, sources)
        labels = padded(outputs, IGNORED_LABEL).to(self.model.device)
        logits = logits_for(self.model, source, labels).flatten(0, 1)
        losses = torch.nn.functional.cross_entropy(logits, labels.ravel(), reduction="none").view_as(labels)
        return (-losses.sum(dim=1) / (labels != IGNORED_LABEL).sum(dim=1)).tolist()


class Converted(CT2Backend):
    """Searches with a CTranslate2 copy of the model, in which each token's name is its id."""

    def __init__(self, model: Model, precision: str) -> None:
        """Put a copy on the model's device, and raise a ValueError if it does not give the model's probabilities.

        The model itself moves to the CPU, where the converter reads it, and so leaves a GPU's memory to the copy.
        """
        placement = _placement(model.device)
        model.cpu()
        torch.cuda.empty_cache()
        sizes = table_sizes(model.config.to_dict())
        numbers = [str(index) for index in range(max(sizes.values()))]
        names = ct2.TokenNames(numbers[: sizes["source"]], numbers[: sizes["target"]], unknown="0")
        ct2.suppress_in_bias(model)
        with tempfile.TemporaryDirectory() as folder:
            ct2.convert(model, names, "float32", Path(folder))
            translator = load_converted(folder, family_of(model), **placement)
            sentence = [*range(3, min(11, *sizes.values()) - 1), model.config.eos_token_id]
            probe = [(sentence, sentence)]
            difference = ct2.log_probability_difference(translator, names, probe, ct2.log_probabilities(model, probe))
            if not difference <= ct2.TOLERANCES["float32"]:  # NaN fails too
                raise ValueError("its probabilities differ")
            if precision == "int8":
                translator = load_converted(folder, family_of(model), compute_type="int8", **placement)
        super().__init__(translator, names.source, names.target)

    def beams(self, batches: Batches, settings: SearchSettings) -> Iterator[Beam]:
        search = super().beams
        if self.device_type == "cpu":
            yield from search(batches, settings)
            return
        for batch in batches:  # one at a time, so that it can be tried again in halves
            yield from _halving_to_fit(lambda part: [*search([part], settings)], batch)


def settings_of(model: Model) -> SearchSettings:
    return SearchSettings.from_config(model.generation_config.to_diff_dict())


def fastest_backend(model: Model, precision: str) -> Backend:
    """Choose the fastest one that gives `generate`'s outputs in fp32. int8 needs CTranslate2, and bf16 torch."""
    device = model.device
    if precision == "int8" or (precision == "fp32" and ct2_matches_generate(settings_of(model))):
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
    ct2.load_cublas()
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
