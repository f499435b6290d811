"""Draws many translations of each source. The source seeds its draws, so its neighbours change only the rounding."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from regraft.inference.backend import MAX_TOKENS, Batches, Beam, Ids, Searcher, SearchSettings
from regraft.models.hardware import without_cudnn_attention
from regraft.models.io import Model, padded_sources
from regraft.parents.decoder_only import model_inputs, padded_in_front
from regraft.parents.families import family_of

TOP_PIECES = 20
"""Each piece is drawn from so many of the likeliest."""
BATCH_FACTOR = 4
"""A batch of samples has so many times the tokens of a beam search's. With few rows, the products are slow."""
MIN_WIDTH = 32
"""A shorter source counts as this many tokens, which bounds the memory of a batch's logits."""


class Sampler(Searcher):
    """This has a loop of its own, because `generate` would go on computing all samples until the longest ends."""

    name = "sampler"

    def __init__(self, model: Model, count: int, precision: str) -> None:
        self._model, self._count, self._precision = model, count, precision
        self.device_type = model.device.type

    def beams(self, batches: Batches, settings: SearchSettings) -> Iterator[Beam]:
        for batch in batches:
            width = max(MIN_WIDTH, *map(len, batch))
            size = max(1, BATCH_FACTOR * MAX_TOKENS[self.device_type] // (self._count * width))
            for first in range(0, len(batch), size):
                with torch.autocast(self.device_type, torch.bfloat16, enabled=self._precision == "bf16"):
                    samples = self._sample(batch[first : first + size], settings)
                yield from (samples[row : row + self._count] for row in range(0, len(samples), self._count))

    @torch.no_grad()
    @without_cudnn_attention()
    def _sample(self, sources: Sequence[Ids], settings: SearchSettings) -> Beam:
        """Return the samples of the first source, then those of the second, and so on."""
        model, device, count = self._model, self._model.device, self._count
        generators = [torch.Generator().manual_seed(zlib.crc32(repr(source).encode())) for source in sources]
        decoder = (_Continuer if family_of(model).is_decoder_only else _Decoder)(model, sources)
        outputs: list[Ids] = [[] for _ in range(len(sources) * count)]
        totals, unfinished = torch.zeros(len(outputs)), torch.arange(len(outputs))
        # All samples of a source start alike, so their first step is computed once.
        logits, end = decoder.start().repeat_interleave(count, dim=0), model.generation_config.eos_token_id
        decoder.select(unfinished.to(device) // count)
        for position in range(settings.max_length - 1):  # transformers counts the start token too
            log_probabilities = _allowed(logits, position, settings).log_softmax(-1)
            top, ids = (part.cpu() for part in log_probabilities.topk(min(TOP_PIECES, logits.shape[-1])))
            drawn = _draw(top.exp(), unfinished // count, generators)
            pieces = ids.gather(1, drawn)[:, 0]
            totals[unfinished] += top.gather(1, drawn)[:, 0]
            for row, piece in zip(unfinished.tolist(), pieces.tolist(), strict=True):
                outputs[row].append(piece)
            going_on = (pieces != end).nonzero()[:, 0]
            if not len(going_on) or position + 2 == settings.max_length:
                break
            if len(going_on) < len(unfinished):
                decoder.select(going_on.to(device))
            unfinished, logits = unfinished[going_on], decoder.step(pieces[going_on].to(device))
        return [(ids, total / len(ids)) for ids, total in zip(outputs, totals.tolist(), strict=True)]


class _Decoder:
    """Runs an encoder-decoder one piece at a time. It starts with a row for each source."""

    def __init__(self, model: Model, sources: Sequence[Ids]) -> None:
        ids = padded_sources(model, sources)
        self._model, self._mask = model, (ids != model.config.pad_token_id).long()
        self._encoded = model.get_encoder()(ids, attention_mask=self._mask).last_hidden_state
        self._cache: Any = None

    def start(self) -> torch.Tensor:
        """Return the logits of each row's first piece."""
        return self.step(self._mask.new_full((len(self._mask),), self._model.generation_config.decoder_start_token_id))

    def step(self, pieces: torch.Tensor) -> torch.Tensor:
        """Append a piece to each row, and return the logits of the next."""
        output = self._model(
            encoder_outputs=(self._encoded,),
            attention_mask=self._mask,
            decoder_input_ids=pieces[:, None],
            cache=self._cache,
            use_cache=True,
        )
        self._cache = output.cache
        logits: torch.Tensor = output.logits[:, -1].float()
        return logits

    def select(self, rows: torch.Tensor) -> None:
        """Go on with these rows. One that is named several times is copied."""
        self._cache.batch_select_indices(rows)
        self._encoded, self._mask = self._encoded[rows], self._mask[rows]


class _Continuer:
    """Does the same with a decoder-only model."""

    def __init__(self, model: Model, sources: Sequence[Ids]) -> None:
        self._model, self._ids = model, padded_in_front(padded_sources(model, sources))
        self._cache: Any = None

    def start(self) -> torch.Tensor:
        return self._read_last(self._ids.shape[1])

    def step(self, pieces: torch.Tensor) -> torch.Tensor:
        self._ids = torch.column_stack([self._ids, pieces])
        return self._read_last(1)

    def select(self, rows: torch.Tensor) -> None:
        self._cache.batch_select_indices(rows)
        self._ids = self._ids[rows]

    def _read_last(self, count: int) -> torch.Tensor:
        inputs = model_inputs(self._ids)
        inputs |= {name: inputs[name][:, -count:] for name in ("input_ids", "position_ids")}
        output = self._model(**inputs, cache=self._cache, use_cache=True, logits_to_keep=1)
        self._cache = output.cache
        logits: torch.Tensor = output.logits[:, -1].float()
        return logits


def _draw(weights: torch.Tensor, source_of_row: torch.Tensor, generators: list[torch.Generator]) -> torch.Tensor:
    """Draw a column of each row, with the generator of the row's source. The rows are in the sources' order."""
    by_source = weights.split(source_of_row.bincount(minlength=len(generators)).tolist())
    pairs = zip(by_source, generators, strict=True)
    return torch.cat([torch.multinomial(rows, 1, generator=generator) for rows, generator in pairs if len(rows)])


def _allowed(logits: torch.Tensor, position: int, settings: SearchSettings) -> torch.Tensor:
    """Force the language's tag at the start. After that, forbid it and the pieces that the settings suppress."""
    first = settings.forced_bos_token_id
    if first is not None and position == 0:
        return torch.full_like(logits, -torch.inf).index_fill(1, torch.tensor(first, device=logits.device), 0)
    never = [ids[0] for ids in settings.bad_words_ids or () if len(set(ids)) == 1]
    logits[:, [*never, *(settings.suppress_tokens or ())]] = -torch.inf
    return logits
