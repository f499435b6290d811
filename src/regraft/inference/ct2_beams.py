"""Runs CTranslate2's beam search by the entries of a transformers generation config. It needs no torch."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from regraft.inference.decoding import Beam, Ids

CT2_SETTINGS = {
    *("num_beams", "length_penalty", "early_stopping", "max_length", "bad_words_ids", "suppress_tokens"),
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "forced_bos_token_id"),
    *("no_repeat_ngram_size", "renormalize_logits", "transformers_version"),
}
"""CTranslate2 follows these generation settings. A model that has any other is left to transformers."""


def searches_alike(settings: Mapping[str, Any]) -> bool:
    """Tell whether CTranslate2 gives the outputs of transformers. It always stops at a beam's worth of them."""
    stops_alike = settings.get("early_stopping") is True or settings.get("num_beams", 1) == 1
    # It shares out the probability of a forbidden repeat among the other pieces, which transformers does on request.
    bans_alike = bool(settings.get("no_repeat_ngram_size")) == bool(settings.get("renormalize_logits"))
    return stops_alike and bans_alike and settings.keys() <= CT2_SETTINGS


class CT2Beams:
    """Searches with a `ctranslate2.Translator`, which knows each id of a side by its name in that side's list."""

    def __init__(self, translator: Any, source_names: Sequence[str], target_names: Sequence[str]) -> None:
        self.translator, self._source_names, self._target_names = translator, source_names, target_names
        self._target_ids = {name: index for index, name in enumerate(target_names)}

    def __call__(self, batches: Sequence[Sequence[Ids]], settings: Mapping[str, Any]) -> Iterator[Beam]:
        length_penalty = settings.get("length_penalty", 1.0)
        queued: deque[list[Any]] = deque()
        for batch in batches:
            queued.append(self._submit(batch, settings))
            if len(queued) > 2 * self.translator.num_translators:  # that many keep every thread busy
                yield from (self._outputs(pending, length_penalty) for pending in queued.popleft())
        yield from (self._outputs(pending, length_penalty) for results in queued for pending in results)

    def _submit(self, batch: Sequence[Ids], settings: Mapping[str, Any]) -> list[Any]:
        first, beam = settings.get("forced_bos_token_id"), settings.get("num_beams", 1)
        results: list[Any] = self.translator.translate_batch(
            [[self._source_names[index] for index in ids] for ids in batch],
            [[] if first is None else [self._target_names[first]]] * len(batch),
            beam_size=beam,
            num_hypotheses=beam,
            length_penalty=settings.get("length_penalty", 1.0),
            max_decoding_length=settings["max_length"] - 1,  # transformers counts the start token too
            min_decoding_length=0,
            max_input_length=0,
            no_repeat_ngram_size=settings.get("no_repeat_ngram_size", 0),
            suppress_sequences=[[self._target_names[i] for i in ids] for ids in settings.get("bad_words_ids", ())],
            return_end_token=True,
            return_scores=True,
            asynchronous=True,
        )
        return results

    def _outputs(self, pending: Any, length_penalty: float) -> Beam:
        result = pending.result()
        return [
            ([self._target_ids[name] for name in names], score * max(1, len(names)) ** (length_penalty - 1))
            for names, score in zip(result.hypotheses, result.scores, strict=True)
        ]
