"""A loaded model as the translator uses it: text in, scored hypotheses out. It needs no torch."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from regraft.base.errors import InputError
from regraft.inference.consensus import by_consensus
from regraft.inference.decoding import MAX_TOKENS, Beam, Ids, batches_by_length
from regraft.realtext.model import Hypothesis

DEFAULT_MAX_LENGTH = 256
NO_REPEAT_PIECES = 3
"""A search without repeats writes no run of this many pieces twice."""
RETRY_BEAM = 4
JOINERS = "\u200c\u200d"
"""These invisible characters stand inside Persian and Indic words. Many tokenizers drop them, or read a space."""


class Tokenizer(Protocol):
    ids: dict[str, int]
    """The id of each piece of the source."""
    max_length: int
    unknown: int | None
    """The id of the target's unknown piece."""

    def encode(self, text: str) -> Ids: ...

    def source_text(self, ids: Ids) -> str:
        """Return the text that the model gets from a source's ids."""

    def decode(self, ids: Ids) -> str: ...


class Beams(Protocol):
    def __call__(self, batches: Sequence[Sequence[Ids]], settings: Mapping[str, Any]) -> Iterator[Beam]:
        """Yield each source's beam, in order."""


@dataclass(frozen=True)
class Engine:
    tokenizer: Tokenizer
    beams: Beams
    settings: Mapping[str, Any]
    """The entries of a transformers generation config."""
    prefix: str = ""
    max_tokens: int = MAX_TOKENS["cpu"]
    source_tag: int | None = None
    """This id replaces the language tag with which the tokenizer starts a source."""
    sampler: Beams | None = None
    """It draws outputs to choose from, in place of the beam. A search without repeats still uses the beam."""
    _readable: dict[str, bool] = field(default_factory=dict)

    @property
    def longest(self) -> int:
        """The most pieces in a source. T5 takes far more, but their translation would not fit into an output."""
        return min(self.tokenizer.max_length, max(int(self.settings["max_length"]), DEFAULT_MAX_LENGTH))

    def translate(self, sentences: Sequence[str], *, no_repeats: bool = False) -> list[list[Hypothesis]]:
        """Return each sentence's hypotheses, the best first."""
        settings = dict(self.settings)
        if no_repeats:
            pieces = min(NO_REPEAT_PIECES, settings.get("no_repeat_ngram_size") or NO_REPEAT_PIECES)
            settings |= {"no_repeat_ngram_size": pieces, "num_beams": max(RETRY_BEAM, settings["num_beams"])}
        sources = [self._encode(sentence) for sentence in sentences]
        batches = batches_by_length(sources, self.max_tokens, settings["num_beams"])
        sampler = None if no_repeats else self.sampler
        found = (sampler or self.beams)([[sources[row] for row in rows] for rows in batches], settings)
        end, unknown = settings["eos_token_id"], self.tokenizer.unknown
        hypotheses = {
            row: [Hypothesis(self.tokenizer.decode(ids), score, end in ids, unknown in ids) for ids, score in beam]
            for row, beam in zip((row for rows in batches for row in rows), found, strict=True)
        }
        return [by_consensus(hypotheses[row]) if sampler else hypotheses[row] for row in range(len(sources))]

    def fits(self, sentence: str) -> bool:
        return len(self._encode(sentence)) <= self.longest

    def can_read(self, char: str) -> bool:
        """Tell whether a character reaches the model as itself, or as what the tokenizer makes of it in training too.

        Bytes do not count, as training may have had none.
        """
        if char not in self._readable:
            self._readable[char] = (char.isascii() and char.isalnum()) or self._reaches_model(char)
        return self._readable[char]

    def between(self, source_lang: str | None, target_lang: str | None, is_trained: bool = False) -> "Engine":
        """Return the engine of a multilingual model for other languages. None leaves a side as it is.

        A tag for another script will do for the source. For the target it will only if the model `is_trained` for it.
        """
        from regraft.base.language_tags import find_tag, tags_among  # its tables are slow to load

        tags = tags_among(self.tokenizer.ids)

        def tag_id(language: str, any_script: bool = True) -> int:
            if (tag := find_tag(language, tags, any_script)) is None:
                raise InputError(f"The model has no tag for the language {language}. Check the code.")
            return self.tokenizer.ids[tag]

        settings = dict(self.settings)
        if target_lang:
            first = tag_id(target_lang, any_script=is_trained)
            settings |= {"forced_bos_token_id": first, "bad_words_ids": [[first, first]]}
        return replace(self, settings=settings, source_tag=tag_id(source_lang) if source_lang else None)

    def _reaches_model(self, char: str) -> bool:
        encode = self.tokenizer.encode
        if char in JOINERS and encode(f"0{char}0") in (encode("00"), encode("0 0")):
            return True
        ids = encode(f"0{char}")  # after a digit, since a space at the start is not kept
        read = self.tokenizer.source_text(ids).strip().removeprefix("0")
        if not read:  # a model of whole words reads nothing of this probe, which is no word
            return len(ids) <= 2 and any(char in piece for piece in self.tokenizer.ids)
        as_bytes = {self.tokenizer.ids.get(f"<0x{byte:02X}>") for byte in (char + read).encode(errors="replace")}
        # A symbol must come out as it went in, so it is hidden from a tokenizer that would change it.
        is_normalised = unicodedata.category(char)[0] in "LMNP" and _folded(read) == _folded(char)
        return (read == char or is_normalised) and as_bytes.isdisjoint(ids)

    def _encode(self, sentence: str) -> Ids:
        ids = self.tokenizer.encode(self.prefix + sentence)
        return ids if self.source_tag is None else [self.source_tag, *ids[1:]]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
