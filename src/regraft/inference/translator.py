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
from regraft.inference.search import fastest_search
from regraft.models.hardware import choose_device
from regraft.models.io import load_model, loading
from regraft.parents.files import model_files
from regraft.vocabulary.hf_tokenizer import encode, load_tokenizer

MAX_TOKENS = 2048
USUAL_LENGTH = 256
BREAKS = (r"(?<=[.!?])\s+|(?<=[。！？])", r"\s+")
"""Where a line that is too long is divided, in order of preference."""

log = logging.getLogger(__name__)


class Translator:
    """A child's model, or its experiment's folder, loaded once. `beam` replaces the width that it was saved with."""

    def __init__(self, folder: str | os.PathLike[str], *, beam: int | None = None, precision: str = "fp32") -> None:
        path = Path(folder).expanduser().absolute()
        path = path / "model" if (path / "model").is_dir() else path
        model_files(str(path), key="MODEL")
        if beam is not None and not 1 <= beam <= 100:
            raise InputError(f"The beam must be from 1 to 100, not {beam}.")
        if precision not in SEARCH_PRECISIONS:
            raise InputError(f"The precision must be one of {', '.join(SEARCH_PRECISIONS)}, not {precision}.")
        with loading(str(path)):
            self._model, self._tokenizer = load_model(path).to(choose_device()), load_tokenizer(path)
        self._prefix = getattr(self._model.config, "prefix", None) or ""
        settings = self._model.generation_config
        settings.num_beams, settings.max_length = beam or settings.num_beams, settings.max_length or USUAL_LENGTH
        # T5 takes far longer sources, but their translations would not fit into an output.
        self._longest = min(self._tokenizer.model_max_length, max(settings.max_length, USUAL_LENGTH))
        self._search, self._lines = fastest_search(self._model, precision), 0

    def translate(self, lines: Iterable[str]) -> list[str]:
        """One line for each line, in order. Warnings go to the logger `regraft`, and count lines over all calls."""
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines, not one string")
        outputs: dict[int, list[str]] = {}
        owners: list[int] = []
        sources: list[list[int]] = []
        for number, line in enumerate(lines, self._lines + 1):
            parts = self._parts(line.strip())
            if len(parts) > 1:
                log.warning(
                    "line %d has over %d pieces, and is translated in %d parts", number, self._longest, len(parts)
                )
            outputs[number] = []
            owners += [number] * len(parts)
            sources += parts
        self._lines += len(outputs)
        for row, text, finished in sorted(decode(self._search, self._tokenizer, sources, MAX_TOKENS)):
            outputs[owners[row]].append(one_line(text))
            if not finished:
                log.warning(
                    "line %d: the output was cut at %d pieces", owners[row], self._model.generation_config.max_length
                )
        return [" ".join(parts) for parts in outputs.values()]

    def _parts(self, text: str) -> list[list[int]]:
        """The ids of the text, divided near its middle until each part fits the model."""
        if not text:
            return []
        [ids] = encode(self._tokenizer, [self._prefix + text], "source")
        if len(ids) <= self._longest or len(text) == 1:
            return [ids]
        middle = len(text) // 2
        found = ([match.end() for match in re.finditer(pattern, text[:-1])] for pattern in BREAKS)
        at = min(next(filter(None, found), [middle]), key=lambda place: abs(place - middle))
        return self._parts(text[:at].strip()) + self._parts(text[at:])
