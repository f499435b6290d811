"""Translates with a trained child. `Translator` is regraft's public Python API."""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.schema import SEARCH_PRECISIONS
from regraft.inference.decoded_sets import one_line
from regraft.inference.decoding import decode
from regraft.inference.directions import Direction, choose_direction, trained_directions
from regraft.inference.search import fastest_search
from regraft.models.hardware import CPU, choose_device, memory_bounded_by, room_for_model
from regraft.models.io import explain_load_errors, load_model
from regraft.parents.files import model_files
from regraft.realtext.translation import Translation
from regraft.vocabulary.hf_tokenizer import encode, load_tokenizer

MAX_TOKENS = 2048
DEFAULT_MAX_LENGTH = 256
BREAKS = (r"(?<=[.!?])\s+|(?<=[。！？])", r"\s+")
"""A line that is too long is divided at one of these, in order of preference."""

log = logging.getLogger(__name__)


class Translator:
    """Loads a child once, from its model's or its experiment's folder. `beam` replaces the saved beam width."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        beam: int | None = None,
        precision: str = "fp32",
        raw: bool = False,
        glossary: str | os.PathLike[str] | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        tag: str | None = None,
    ) -> None:
        path = Path(folder).expanduser().absolute()
        path = path / "model" if (path / "model").is_dir() else path
        model_files(str(path), key="MODEL")
        if beam is not None and not 1 <= beam <= 100:
            raise InputError(f"The beam must be from 1 to 100, not {beam}.")
        if precision not in SEARCH_PRECISIONS:
            raise InputError(f"The precision must be one of {', '.join(SEARCH_PRECISIONS)}, not {precision}.")
        direction = choose_direction(trained_directions(path), Direction(source_lang, target_lang, tag))
        self.languages = direction.source, direction.target
        device = CPU if precision == "int8" else choose_device()
        with explain_load_errors(str(path)), room_for_model():
            self._model, self._tokenizer = load_model(path).to(device), load_tokenizer(path)
        self._prefix = getattr(self._model.config, "prefix", None) or ""
        settings = self._model.generation_config
        settings.num_beams, settings.max_length = beam or settings.num_beams, settings.max_length or DEFAULT_MAX_LENGTH
        # T5 takes far longer sources, but their translations would not fit into an output.
        self._longest = min(self._tokenizer.model_max_length, max(settings.max_length, DEFAULT_MAX_LENGTH))
        with room_for_model():
            self._search, self._lines_seen = fastest_search(self._model, precision), 0

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Return one line for each line, in order. Warnings go to the logger `regraft`, and count lines over calls."""
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines, not one string")
        outputs: dict[int, list[str]] = {}
        line_numbers: list[int] = []
        sources: list[list[int]] = []
        for number, line in enumerate(lines, self._lines_seen + 1):
            parts = self._encode_in_parts(line.strip())
            if len(parts) > 1:
                log.warning(
                    "line %d has over %d pieces, and is translated in %d parts", number, self._longest, len(parts)
                )
            outputs[number] = []
            line_numbers += [number] * len(parts)
            sources += parts
        self._lines_seen += len(outputs)
        with memory_bounded_by("the beam"):
            decoded = sorted(decode(self._search, self._tokenizer, sources, MAX_TOKENS))
        for row, text, finished in decoded:
            outputs[line_numbers[row]].append(one_line(text))
            if not finished:
                log.warning(
                    "line %d: the output was cut at %d pieces",
                    line_numbers[row],
                    self._model.generation_config.max_length,
                )
        return [" ".join(parts) for parts in outputs.values()]

    def translate_checked(self, texts: Iterable[str]) -> list[Translation]:
        """Return a translation of each text, with its line breaks."""
        return [Translation("\n".join(self.translate(text.split("\n"))), 1.0) for text in texts]

    def _encode_in_parts(self, text: str) -> list[list[int]]:
        """Encode the text, dividing it near its middle until each part fits the model."""
        if not text:
            return []
        [ids] = encode(self._tokenizer, [self._prefix + text], "source")
        if len(ids) <= self._longest or len(text) == 1:
            return [ids]
        at = _break_near_middle(text)
        return self._encode_in_parts(text[:at].strip()) + self._encode_in_parts(text[at:])


def _break_near_middle(text: str) -> int:
    middle = len(text) // 2
    for pattern in BREAKS:
        if breaks := [match.end() for match in re.finditer(pattern, text[:-1])]:
            return min(breaks, key=lambda position: abs(position - middle))
    return middle
