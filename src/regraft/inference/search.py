"""Runs beam search by a model's generation config: in transformers, or in CTranslate2, which is faster on a CPU."""

import logging
import tempfile
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from pathlib import Path
from typing import Any, Self

import ctranslate2
import torch
from torch.nn.utils.rnn import pad_sequence

from regraft.inference.ct2 import (
    TOLERANCES,
    TokenNames,
    convert,
    log_probabilities,
    log_probability_difference,
    suppress_in_bias,
)
from regraft.models.hardware import without_cudnn_attention
from regraft.models.io import Model
from regraft.parents.families import table_sizes

Ids = list[int]
CT2_SETTINGS = {
    *("num_beams", "length_penalty", "early_stopping", "max_length", "bad_words_ids", "suppress_tokens"),
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "forced_bos_token_id"),
    "transformers_version",
}
"""`Converted` follows these generation settings. A model that has any other is left to `Generate`."""

log = logging.getLogger(__name__)


class Search(ABC):
    name: str
    settings: Any
    """This is a transformers `GenerationConfig`. A search never changes it."""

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

    def __call__(self, batches: Sequence[Sequence[Ids]]) -> Iterator[Ids]:
        pad, device = self.model.config.pad_token_id, self.model.device
        for batch in batches:
            ids = pad_sequence([torch.tensor(source) for source in batch], batch_first=True, padding_value=pad)
            ids = ids.to(device)
            with (
                torch.autocast(device.type, torch.bfloat16, enabled=self.precision == "bf16"),
                without_cudnn_attention(),
            ):
                outputs = self.model.generate(
                    input_ids=ids, attention_mask=(ids != pad).long(), generation_config=self.settings
                )
            yield from outputs[:, 1:].tolist()


class Converted(Search):
    """Searches with a CTranslate2 copy of the model, in which each token's name is its id."""

    name = "ctranslate2"

    def __init__(self, model: Model, precision: str) -> None:
        """Convert the model, and raise a ValueError if the copy does not give the model's probabilities."""
        self.settings, sizes = model.generation_config, table_sizes(model.config.to_dict())
        numbers = [str(index) for index in range(max(sizes.values()))]
        names = TokenNames(numbers[: sizes["source"]], numbers[: sizes["target"]], unknown="0")
        suppress_in_bias(model)
        with tempfile.TemporaryDirectory() as folder:
            convert(model, names, "float32", Path(folder))
            self.translator = ctranslate2.Translator(folder, inter_threads=torch.get_num_threads(), intra_threads=1)
            sentence = [*range(3, min(11, *sizes.values()) - 1), model.config.eos_token_id]
            probe = [(sentence, sentence)]
            if (
                not log_probability_difference(self.translator, names, probe, log_probabilities(model, probe))
                <= TOLERANCES["float32"]
            ):
                raise ValueError("its probabilities differ")
            if precision == "int8":
                self.translator = ctranslate2.Translator(
                    folder, compute_type="int8", inter_threads=torch.get_num_threads(), intra_threads=1
                )

    def __call__(self, batches: Sequence[Sequence[Ids]]) -> Iterator[Ids]:
        queued: deque[list[Any]] = deque()
        for batch in batches:
            queued.append(self._submit(batch))
            if len(queued) > 2 * self.translator.num_translators:  # that many keep every thread busy
                yield from map(_best_output, queued.popleft())
        for results in queued:
            yield from map(_best_output, results)

    def _submit(self, batch: Sequence[Ids]) -> list[Any]:
        settings = self.settings
        prefix = [] if settings.forced_bos_token_id is None else [settings.forced_bos_token_id]
        results: list[Any] = self.translator.translate_batch(
            _as_names(batch),
            _as_names([prefix] * len(batch)),
            beam_size=settings.num_beams or 1,
            length_penalty=1.0 if settings.length_penalty is None else settings.length_penalty,
            max_decoding_length=settings.max_length - 1,  # transformers counts the start token too
            min_decoding_length=0,
            max_input_length=0,
            suppress_sequences=_as_names(settings.bad_words_ids or ()),
            return_end_token=True,
            asynchronous=True,
        )
        return results


def fastest_search(model: Model, precision: str) -> Search:
    """Choose the fastest search that gives `generate`'s outputs in fp32. int8 needs CTranslate2, and bf16 torch."""
    settings = model.generation_config
    # CTranslate2 always ends a search once a beam's worth of outputs is finished.
    stops_alike = settings.early_stopping is True or settings.num_beams == 1
    same_outputs = stops_alike and settings.to_diff_dict().keys() <= CT2_SETTINGS
    if precision == "int8" or (precision == "fp32" and model.device.type == "cpu" and same_outputs):
        try:
            return Converted(model.cpu(), precision)
        except (ValueError, AttributeError, KeyError, NotImplementedError) as error:  # its loader lacks the layout
            level = logging.WARNING if precision == "int8" else logging.INFO
            log.log(level, "CTranslate2 cannot run this model (%s), so transformers decodes it in fp32.", error)
    return Generate(model, precision)


def _as_names(sequences: Sequence[Ids]) -> list[list[str]]:
    return [list(map(str, ids)) for ids in sequences]


def _best_output(pending: Any) -> Ids:
    return [int(name) for name in pending.result().hypotheses[0]]
