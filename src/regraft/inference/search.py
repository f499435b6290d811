"""Beam search by a model's generation config: in transformers, or in CTranslate2, which is faster on a CPU."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import ctranslate2
import torch
from torch.nn.utils.rnn import pad_sequence

from regraft.inference.ct2 import TOLERANCES, Names, convert, difference, log_probabilities, suppress_in_weights
from regraft.models.io import Model
from regraft.parents.families import table_sizes

Ids = list[int]
FOLLOWED = {
    *("num_beams", "length_penalty", "early_stopping", "max_length", "bad_words_ids", "suppress_tokens"),
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "forced_bos_token_id"),
    "transformers_version",
}
"""The generation settings that `Converted` follows."""

log = logging.getLogger(__name__)


class Generate:
    name = "transformers"

    def __init__(self, model: Model, precision: str = "fp32") -> None:
        self.model, self.settings, self.precision = model, model.generation_config, precision

    def __call__(self, batches: Sequence[Sequence[Ids]]) -> Iterator[Ids]:
        """Each source's output, without the start token."""
        pad, device = self.model.config.pad_token_id, self.model.device
        for batch in batches:
            ids = pad_sequence([torch.tensor(source) for source in batch], True, pad).to(device)
            with torch.autocast(device.type, torch.bfloat16, enabled=self.precision == "bf16"):
                outputs = self.model.generate(input_ids=ids, attention_mask=(ids != pad).long())
            yield from outputs[:, 1:].tolist()


class Converted:
    name = "ctranslate2"

    def __init__(self, model: Model, precision: str) -> None:
        """Raises a ValueError if the conversion does not give the model's probabilities."""
        self.settings, sizes = model.generation_config, table_sizes(model.config.to_dict())
        numbers = [str(index) for index in range(max(sizes.values()))]
        names = Names(numbers[: sizes["source"]], numbers[: sizes["target"]], unknown="0")
        suppress_in_weights(model)
        with tempfile.TemporaryDirectory() as folder:
            convert(model, names, "float32", Path(folder))
            self.translator = ctranslate2.Translator(folder, inter_threads=torch.get_num_threads(), intra_threads=1)
            probe = [([*range(3, min(11, *sizes.values()) - 1), model.config.eos_token_id],) * 2]
            if not difference(self.translator, names, probe, log_probabilities(model, probe)) <= TOLERANCES["float32"]:
                raise ValueError("its probabilities differ")
            if precision == "int8":
                self.translator = ctranslate2.Translator(
                    folder, compute_type="int8", inter_threads=torch.get_num_threads(), intra_threads=1
                )

    def __call__(self, batches: Sequence[Sequence[Ids]]) -> Iterator[Ids]:
        settings, under_way = self.settings, []
        first = [] if settings.forced_bos_token_id is None else [settings.forced_bos_token_id]
        for batch in batches:
            under_way.append(
                self.translator.translate_batch(
                    _named(batch),
                    _named([first] * len(batch)),
                    beam_size=settings.num_beams or 1,
                    length_penalty=1.0 if settings.length_penalty is None else settings.length_penalty,
                    max_decoding_length=settings.max_length - 1,  # transformers counts the start token too
                    min_decoding_length=0,
                    max_input_length=0,
                    suppress_sequences=_named(settings.bad_words_ids or ()),
                    return_end_token=True,
                    asynchronous=True,
                )
            )
            while under_way and (batch is batches[-1] or len(under_way) > 2 * self.translator.num_translators):
                yield from ([int(name) for name in own.result().hypotheses[0]] for own in under_way.pop(0))


Search = Generate | Converted


def fastest_search(model: Model, precision: str) -> Search:
    """Of those that give the outputs of `generate` in fp32. int8 is CTranslate2's, and bf16 torch's."""
    settings = model.generation_config
    # CTranslate2 ends a search once a beam's worth of outputs is finished.
    alike = settings.to_diff_dict().keys() <= FOLLOWED and (settings.early_stopping is True or settings.num_beams == 1)
    if precision == "int8" or (precision == "fp32" and model.device.type == "cpu" and alike):
        try:
            return Converted(model.cpu(), precision)
        except (ValueError, AttributeError, KeyError, NotImplementedError) as error:  # of a layout that it lacks
            level = logging.WARNING if precision == "int8" else logging.INFO
            log.log(level, "CTranslate2 cannot run this model (%s), so transformers decodes it in fp32.", error)
    return Generate(model, precision)


def _named(sequences: Sequence[Ids]) -> list[list[str]]:
    return [list(map(str, ids)) for ids in sequences]
