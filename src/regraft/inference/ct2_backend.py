"""Searches with CTranslate2. It needs no torch."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from regraft.inference.backend import Backend, Batches, Beam, Ids, SearchSettings

HARMLESS_SETTINGS = {"bos_token_id", "pad_token_id", "decoder_start_token_id", "transformers_version"}
"""A generation config with any other entry that `SearchSettings` lacks is left to transformers."""


def ct2_matches_generate(settings: SearchSettings) -> bool:
    """Tell whether both give the same outputs. CTranslate2 stops after `num_beams` finished hypotheses."""
    stops_alike = settings.early_stopping is True or settings.num_beams == 1
    # It shares out the probability of a forbidden repeat among the other pieces, which transformers does on request.
    bans_alike = bool(settings.no_repeat_ngram_size) == settings.renormalize_logits
    return stops_alike and bans_alike and settings.others.keys() <= HARMLESS_SETTINGS


class CT2Backend(Backend):
    """Searches with a `ctranslate2.Translator`, which knows each id of a side by its name in that side's list."""

    name = "ctranslate2"

    def __init__(self, translator: Any, source_names: Sequence[str], target_names: Sequence[str]) -> None:
        self.translator, self._source_names, self._target_names = translator, source_names, target_names
        self._target_ids = {name: index for index, name in enumerate(target_names)}
        self.device_type = translator.device

    def beams(self, batches: Batches, settings: SearchSettings) -> Iterator[Beam]:
        length_penalty = settings.length_penalty
        queued: deque[list[Any]] = deque()
        for batch in batches:
            queued.append(self._submit(batch, settings))
            if len(queued) > 2 * self.translator.num_translators:  # that many keep every thread busy
                yield from (self._outputs(pending, length_penalty) for pending in queued.popleft())
        yield from (self._outputs(pending, length_penalty) for results in queued for pending in results)

    def scores(self, source: Ids, outputs: Sequence[Ids]) -> list[float]:
        names = [self._source_names[index] for index in source]
        targets = [[self._target_names[index] for index in ids[:-1]] for ids in outputs]  # it adds the end token
        share = -(-len(outputs) // self.translator.num_translators)
        results = self.translator.score_batch([names] * len(outputs), targets, max_batch_size=share, max_input_length=0)
        return [sum(result.log_probs) for result in results]

    def _submit(self, batch: Sequence[Ids], settings: SearchSettings) -> list[Any]:
        first, beam = settings.forced_bos_token_id, settings.num_beams
        results: list[Any] = self.translator.translate_batch(
            [[self._source_names[index] for index in ids] for ids in batch],
            [[] if first is None else [self._target_names[first]]] * len(batch),
            beam_size=beam,
            num_hypotheses=beam,
            length_penalty=settings.length_penalty,
            max_decoding_length=settings.max_length - 1,  # transformers counts the start token too
            min_decoding_length=0,
            max_input_length=0,
            no_repeat_ngram_size=settings.no_repeat_ngram_size,
            suppress_sequences=[[self._target_names[i] for i in ids] for ids in settings.bad_words_ids or ()],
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
