"""Draws many translations of each source. The source seeds its draws, so its neighbours and its rank do not matter."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from regraft.inference.decoding import Beam, Ids
from regraft.models.hardware import without_cudnn_attention
from regraft.models.io import Model

TOP_PIECES = 20
"""Each piece is drawn from so many of the likeliest."""


class Sampler:
    """This has a loop of its own, because `generate` would go on computing all samples until the longest ends."""

    def __init__(self, model: Model, count: int, precision: str) -> None:
        self._model, self._count, self._precision = model, count, precision

    def __call__(self, batches: Sequence[Sequence[Ids]], settings: Mapping[str, Any]) -> Iterator[Beam]:
        for source in (source for batch in batches for source in batch):
            with torch.autocast(self._model.device.type, torch.bfloat16, enabled=self._precision == "bf16"):
                samples = self._draw(source, settings)
            yield samples

    @torch.no_grad()
    @without_cudnn_attention()
    def _draw(self, source: Ids, settings: Mapping[str, Any]) -> Beam:
        model, device = self._model, self._model.device
        random = torch.Generator().manual_seed(zlib.crc32(repr(source).encode()))
        encoded = model.get_encoder()(torch.tensor([source], device=device)).last_hidden_state
        outputs: list[Ids] = [[] for _ in range(self._count)]
        totals, unfinished = torch.zeros(self._count), torch.arange(self._count)
        pieces, cache = torch.full((self._count,), settings["decoder_start_token_id"]), None
        for position in range(settings["max_length"] - 1):  # transformers counts the start token too
            step = model(
                encoder_outputs=(encoded.expand(len(unfinished), -1, -1),),
                decoder_input_ids=pieces[:, None].to(device),
                cache=cache,
                use_cache=True,
            )
            log_probabilities = _allowed(step.logits[:, -1].float(), position, settings).log_softmax(-1)
            top, ids = (part.cpu() for part in log_probabilities.topk(min(TOP_PIECES, step.logits.shape[-1])))
            drawn = torch.multinomial(top.exp(), 1, generator=random)
            pieces = ids.gather(1, drawn)[:, 0]
            totals[unfinished] += top.gather(1, drawn)[:, 0]
            for row, piece in zip(unfinished.tolist(), pieces.tolist(), strict=True):
                outputs[row].append(piece)
            going_on = (pieces != settings["eos_token_id"]).nonzero()[:, 0]
            if not len(going_on):
                break
            cache = step.cache
            if len(going_on) < len(unfinished):
                cache.batch_select_indices(going_on.to(device))
            unfinished, pieces = unfinished[going_on], pieces[going_on]
        return [(ids, total / len(ids)) for ids, total in zip(outputs, totals.tolist(), strict=True)]


def _allowed(logits: torch.Tensor, position: int, settings: Mapping[str, Any]) -> torch.Tensor:
    """Force the language's tag at the start. After that, forbid it and the pieces that the settings suppress."""
    first = settings.get("forced_bos_token_id")
    if first is not None and position == 0:
        return torch.full_like(logits, -torch.inf).index_fill(1, torch.tensor(first, device=logits.device), 0)
    never = [ids[0] for ids in settings.get("bad_words_ids") or () if len(set(ids)) == 1]
    logits[:, [*never, *(settings.get("suppress_tokens") or ())]] = -torch.inf
    return logits
