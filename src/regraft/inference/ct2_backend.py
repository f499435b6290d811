"""Searches with CTranslate2. It needs no torch."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

import ctranslate2

from regraft.inference.backend import Backend, Batches, Beam, Ids, SearchSettings
from regraft.parents.family import Family

HARMLESS_SETTINGS = {"bos_token_id", "pad_token_id", "decoder_start_token_id", "transformers_version"}
"""A generation config with any other entry that `SearchSettings` lacks is left to transformers."""


def ct2_matches_generate(settings: SearchSettings) -> bool:
    """Tell whether both give the same outputs. CTranslate2 stops after `num_beams` finished hypotheses."""
    stops_alike = settings.early_stopping is True or settings.num_beams == 1
    # It shares out the probability of a forbidden repeat among the other pieces, which transformers does on request.
    bans_alike = bool(settings.no_repeat_ngram_size) == settings.renormalize_logits
    return stops_alike and bans_alike and settings.others.keys() <= HARMLESS_SETTINGS


class CT2Backend(Backend):
    """Searches with CTranslate2's `Translator` or `Generator`, which knows an id by its name in its side's list."""

    name = "ctranslate2"

    def __init__(self, translator: Any, source_names: Sequence[str], target_names: Sequence[str]) -> None:
        self.translator, self._source_names, self._target_names = translator, source_names, target_names
        self._target_ids = {name: index for index, name in enumerate(target_names)}
        self.device_type, self._is_generator = translator.device, isinstance(translator, ctranslate2.Generator)
        self._threads = translator.num_generators if self._is_generator else translator.num_translators

    def beams(self, batches: Batches, settings: SearchSettings) -> Iterator[Beam]:
        length_penalty = settings.length_penalty
        queued: deque[list[Any]] = deque()
        for batch in batches:
            queued.append(self._submit(batch, settings))
            if len(queued) > 2 * self._threads:  # that many keep every thread busy
                yield from (self._outputs(pending, length_penalty) for pending in queued.popleft())
        yield from (self._outputs(pending, length_penalty) for results in queued for pending in results)

    def scores(self, source: Ids, outputs: Sequence[Ids]) -> list[float]:
        return [*map(sum, self.log_probabilities([(source, ids) for ids in outputs]))]

    def log_probabilities(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[list[float]]:
        """Return that of each id of each target, which ends with the end token."""
        sources = [[self._source_names[index] for index in source] for source, _ in pairs]
        targets = [[self._target_names[index] for index in target] for _, target in pairs]
        limits = {"max_batch_size": -(-len(pairs) // self._threads), "max_input_length": 0}
        if self._is_generator:
            results = self.translator.score_batch([*map(list.__add__, sources, targets)], **limits)
        else:  # it adds the end token itself
            results = self.translator.score_batch(sources, [names[:-1] for names in targets], **limits)
        return [result.log_probs[-len(target) :] for result, target in zip(results, targets, strict=True)]

    def _submit(self, batch: Sequence[Ids], settings: SearchSettings) -> list[Any]:
        sources = [[self._source_names[index] for index in ids] for ids in batch]
        first = settings.forced_bos_token_id
        longest = settings.max_length - 1  # transformers counts the start token too
        options = {
            "beam_size": settings.num_beams,
            "num_hypotheses": settings.num_beams,
            "length_penalty": settings.length_penalty,
            "no_repeat_ngram_size": settings.no_repeat_ngram_size,
            "suppress_sequences": [[self._target_names[i] for i in ids] for ids in settings.bad_words_ids or ()],
            "return_end_token": True,
            "return_scores": True,
            "asynchronous": True,
        }
        if self._is_generator:
            return self._continue(sources, options | {"max_length": longest, "include_prompt_in_result": False})
        starts = [[] if first is None else [self._target_names[first]]] * len(batch)
        limits = {"max_decoding_length": longest, "min_decoding_length": 0, "max_input_length": 0}
        return list(self.translator.translate_batch(sources, starts, **limits, **options))

    def _continue(self, prompts: list[list[str]], options: dict[str, object]) -> list[Any]:
        """Prompts of one length go together. The generator would count the rest of a longer one as output."""
        pending: dict[int, Any] = {}
        by_length = sorted(range(len(prompts)), key=lambda row: len(prompts[row]))
        for _, group in groupby(by_length, key=lambda row: len(prompts[row])):
            rows = list(group)
            pending |= zip(rows, self.translator.generate_batch([prompts[row] for row in rows], **options), strict=True)
        return [pending[row] for row in range(len(prompts))]

    def _outputs(self, pending: Any, length_penalty: float) -> Beam:
        result = pending.result()
        outputs = result.sequences if self._is_generator else result.hypotheses
        return [
            ([self._target_ids[name] for name in names], score * max(1, len(names)) ** (length_penalty - 1))
            for names, score in zip(outputs, result.scores, strict=True)
        ]


def load_converted(folder: str, family: Family, **options: object) -> Any:
    """Load in another thread: CTranslate2 sets the number of OpenMP threads for its caller, where torch uses it too."""
    load = ctranslate2.Generator if family.is_decoder_only else ctranslate2.Translator
    with ThreadPoolExecutor(1) as loader:
        return loader.submit(load, folder, **options).result()
