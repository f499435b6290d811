"""What the engine asks of a library that searches: ids and settings in, ids out. It needs no torch."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain, compress
from typing import Self

from regraft.base.records import Record
from regraft.parents.prompt import Ids as Ids

Batches = Sequence[Sequence[Ids]]
Beam = list[tuple[Ids, float]]
"""A source's outputs, the best first, each with the mean log-probability of its pieces."""

DEFAULT_MAX_LENGTH = 256
MAX_TOKENS = {"cpu": 2048, "cuda": 16384}
"""A batch has this many source tokens on each kind of device, counted once for each beam."""


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The names are those of a transformers generation config."""

    num_beams: int = 1
    max_length: int = DEFAULT_MAX_LENGTH
    """This counts the decoder's start token too."""
    length_penalty: float = 1.0
    early_stopping: bool | str = False
    no_repeat_ngram_size: int = 0
    renormalize_logits: bool = False
    eos_token_id: int | None = None
    forced_bos_token_id: int | None = None
    bad_words_ids: Sequence[Ids] | None = None
    suppress_tokens: Sequence[int] | None = None
    others: Mapping[str, object] = field(default_factory=dict)
    """The config's further entries, which only `generate` follows."""

    @classmethod
    def from_config(cls, config: Record) -> Self:
        others = {key: value for key, value in config.items() if value is not None}
        if new_tokens := others.pop("max_new_tokens", None):
            others["max_length"] = new_tokens + 1
        known = {each.name: others.pop(each.name) for each in fields(cls) if each.name in others}
        return cls(**known, others=others)

    def as_config(self) -> Record:
        return {**self.others, **{key: value for key, value in vars(self).items() if key != "others"}}

    def starting_with(self, token: int) -> Self:
        """Force an output's first token, which selects a multilingual model's language, and forbid its repetition."""
        return replace(self, forced_bos_token_id=token, bad_words_ids=[[token, token]])

    def without_repeats(self, pieces: int) -> Self:
        """Forbid a second run of the same `pieces`, in the way that both libraries agree on."""
        return replace(self, no_repeat_ngram_size=pieces, renormalize_logits=True)


def best_under(length_penalty: float, beam: Beam) -> Ids:
    """Return the output of a search with another penalty. One that stops early uses it only to rank what it found.

    That output may be missing where the last step ends more outputs than the beam has room for.
    """
    return max(beam, key=lambda found: found[1] * max(1, len(found[0])) ** (1 - length_penalty))[0]


class Searcher(ABC):
    """Outputs come in the order of their sources, without the decoder's start token and without padding."""

    name: str
    device_type: str

    @abstractmethod
    def beams(self, batches: Batches, settings: SearchSettings) -> Iterator[Beam]:
        """Yield all of each source's outputs, with their scores."""

    def best(self, batches: Batches, settings: SearchSettings) -> Iterator[Ids]:
        """Yield each source's best output."""
        return (beam[0][0] for beam in self.beams(batches, settings))


class Backend(Searcher):
    @abstractmethod
    def scores(self, source: Ids, outputs: Sequence[Ids]) -> list[float]:
        """Return the log-probability of each output, which ends with the end token."""


class Remembering(Backend):
    """Searches each source only once with the same settings."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self.name, self.device_type = backend, backend.name, backend.device_type
        self._beams = defaultdict[str, dict[tuple[int, ...], Beam]](dict)

    def beams(self, batches: Batches, settings: SearchSettings) -> Iterator[Beam]:
        known = self._beams[repr(settings)]
        are_new = [[tuple(source) not in known for source in batch] for batch in batches]
        new = [[*compress(batch, is_new)] for batch, is_new in zip(batches, are_new, strict=True) if any(is_new)]
        found = self._backend.beams(new, settings)
        for source, is_new in zip(chain(*batches), chain(*are_new), strict=True):
            if is_new:
                known[tuple(source)] = next(found)
            yield known[tuple(source)]

    def scores(self, source: Ids, outputs: Sequence[Ids]) -> list[float]:
        return self._backend.scores(source, outputs)
