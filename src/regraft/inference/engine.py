"""The engine, which all decoding goes through: a tokenizer, a prompt, settings and a backend. It needs no torch."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import NamedTuple, Self, TypeVar

import numpy as np
from fastchrf import aggregate_chrf

from regraft.batches.batching import Integers, bucket_widths, make_batches
from regraft.inference.backend import (
    DEFAULT_MAX_LENGTH,
    MAX_TOKENS,
    Backend,
    Batches,
    Beam,
    Ids,
    Searcher,
    SearchSettings,
)
from regraft.parents.direction import Direction
from regraft.parents.family import Family
from regraft.parents.prompt import Prompt, Tokenizer
from regraft.realtext.sentence_translator import Hypothesis

Found = TypeVar("Found")

NO_REPEAT_PIECES = 3
"""A search without repeats writes no run of this many pieces twice."""
RETRY_BEAM = 4
JOINERS = "\u200c\u200d"
"""These invisible characters stand inside Persian and Indic words. Many tokenizers drop them, or read a space."""


class Output(NamedTuple):
    row: int
    text: str
    finished: bool
    """This is false if the output reached the length limit."""


@dataclass(frozen=True)
class Engine:
    """Its variants, such as one for another direction, share the loaded model."""

    family: Family
    tokenizer: Tokenizer
    prompt: Prompt
    backend: Backend
    settings: SearchSettings
    sampler: Searcher | None = None
    """It draws outputs to choose from, in place of the beam. A search without repeats still uses the beam."""
    memory_bounded_by: Callable[[str], AbstractContextManager[object]] = nullcontext
    """This context turns running out of memory into a message that names what to lower."""
    _readable: dict[str, bool] = field(default_factory=dict)

    @property
    def longest(self) -> int:
        """The most pieces in a source. T5 takes far more, but their translation would not fit into an output."""
        return min(self.tokenizer.max_length, max(self.settings.max_length, DEFAULT_MAX_LENGTH))

    def for_direction(self, direction: Direction, is_trained: bool = False) -> Self:
        """A language token for another script will do for the target only if the model `is_trained` for it."""
        prompt = self.family.prompt(self.tokenizer, self.prompt.prefix, direction, any_script=is_trained)
        settings = self.settings if prompt.target_token is None else self.settings.starting_with(prompt.target_token)
        return replace(self, prompt=prompt, settings=settings)

    def with_tag(self, tag: str | None) -> Self:
        return replace(self, prompt=replace(self.prompt, tag=tag))

    def translate(self, sentences: Sequence[str], *, no_repeats: bool = False) -> list[list[Hypothesis]]:
        """Return each sentence's hypotheses, the best first."""
        settings, sampler = self.settings, None if no_repeats else self.sampler
        if no_repeats:
            pieces = min(NO_REPEAT_PIECES, settings.no_repeat_ngram_size or NO_REPEAT_PIECES)
            settings = replace(settings, no_repeat_ngram_size=pieces, num_beams=max(RETRY_BEAM, settings.num_beams))
        sources = list(map(self.prompt.source_ids, sentences))
        batches = self._batches(sources, settings)
        with self.memory_bounded_by("the samples" if sampler else "the beam"):
            found = (sampler or self.backend).beams([[sources[row] for row in rows] for rows in batches], settings)
            beams = dict(zip(chain(*batches), found, strict=True))
        end, unknown = settings.eos_token_id, self.tokenizer.unknown
        hypotheses = [
            [Hypothesis(self.tokenizer.decode(ids), score, end in ids, unknown in ids) for ids, score in beams[row]]
            for row in range(len(sources))
        ]
        return [*map(by_consensus, hypotheses)] if sampler else hypotheses

    def translate_ids(
        self, sources: Sequence[Ids], reference: Ids, max_tokens: int | None = None, shard: slice = slice(None)
    ) -> Iterator[Output]:
        """Yield the best outputs for a tokenized set, shortest source first. Any `reference` of it gives the language.

        `shard` selects whole batches, so a sentence has the same neighbours on any number of ranks.
        """
        for row, ids in self._search(self.backend.best, sources, reference, max_tokens, shard):
            yield Output(row, self.tokenizer.decode(ids), self.settings.eos_token_id in ids)

    def beams_for_ids(
        self, sources: Sequence[Ids], reference: Ids, max_tokens: int | None, shard: slice
    ) -> Iterator[tuple[int, Beam]]:
        """Search as `translate_ids` does, and yield each row with all of its outputs."""
        return self._search(self.backend.beams, sources, reference, max_tokens, shard)

    def score(self, sentence: str, outputs: Sequence[str]) -> list[float]:
        """Return the log-probability of each output."""
        first, longest = self.settings.forced_bos_token_id, self.tokenizer.max_length
        targets = [self.tokenizer.encode(output, "target")[:longest] for output in outputs]
        if self.family.has_language_tokens and first is not None:
            targets = [[first, *ids[1:]] for ids in targets]
        return self.backend.scores(self.prompt.source_ids(sentence), targets)

    def fits(self, sentence: str) -> bool:
        return len(self.prompt.source_ids(sentence)) <= self.longest

    def can_read(self, char: str) -> bool:
        """Tell whether a character reaches the model as itself, or as what the tokenizer makes of it in training too.

        Bytes do not count, as training may have had none.
        """
        if char not in self._readable:
            self._readable[char] = (char.isascii() and char.isalnum()) or self._reaches_model(char)
        return self._readable[char]

    def _search(
        self,
        search: Callable[[Batches, SearchSettings], Iterator[Found]],
        sources: Sequence[Ids],
        reference: Ids,
        max_tokens: int | None,
        shard: slice,
    ) -> Iterator[tuple[int, Found]]:
        settings = self.settings.starting_with(reference[0]) if self.family.has_language_tokens else self.settings
        batches = self._batches(sources, settings, max_tokens)[shard]
        found = search([[sources[row] for row in rows] for rows in batches], settings)
        return zip(map(int, chain(*batches)), found, strict=True)

    def _batches(self, sources: Sequence[Ids], settings: SearchSettings, tokens: int | None = None) -> list[Integers]:
        """Return the rows of each batch, of similar lengths. A source counts against `tokens` once for each beam."""
        if not sources:
            return []
        widths = bucket_widths(np.array([len(ids) for ids in sources]))
        tokens = tokens or MAX_TOKENS[self.backend.device_type]
        return make_batches(np.arange(len(sources)), widths, max(1, tokens // settings.num_beams))

    def _reaches_model(self, char: str) -> bool:
        # A decoder-only model splits both sides alike, and only its targets come without the chat template.
        encode = partial(self.tokenizer.encode, side="target" if self.family.is_decoder_only else "source")
        if char in JOINERS and encode(f"0{char}0") in (encode("00"), encode("0 0")):
            return True
        ids = encode(f"0{char}")  # after a digit, since a space at the start is not kept
        read = self.tokenizer.decode(ids, "source").strip().removeprefix("0")
        if not read:  # a model of whole words reads nothing of this probe, which is no word
            return len(ids) <= 2 and any(char in piece for piece in self.tokenizer.ids)
        is_symbol = unicodedata.category(char)[0] == "S"
        if self.family.is_decoder_only and is_symbol and len(ids) > len(encode("0")) + 1:
            return False  # its pieces are bytes, whatever they are called
        as_bytes = {self.tokenizer.ids.get(f"<0x{byte:02X}>") for byte in (char + read).encode(errors="replace")}
        # A symbol must come out as it went in, so it is hidden from a tokenizer that would change it.
        is_normalised = unicodedata.category(char)[0] in "LMNP" and _folded(read) == _folded(char)
        return (read == char or is_normalised) and as_bytes.isdisjoint(ids)


def by_consensus(samples: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Sort samples by minimum Bayes risk: their chrF against the mean n-gram counts (Vamvas and Sennrich, 2024)."""
    texts = [sample.text for sample in samples]
    [agreement] = aggregate_chrf([texts], [texts])
    ranked = sorted(zip(agreement, samples, strict=True), key=lambda pair: (-pair[0], -pair[1].log_probability))
    return [sample for _, sample in ranked]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
