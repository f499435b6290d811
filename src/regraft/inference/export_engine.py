"""Loads an experiment's CTranslate2 export without torch and transformers, which take seconds to import."""

import filecmp
import json
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from regraft.base import digests, visible_gpus
from regraft.base.errors import gist
from regraft.base.records import Record, RecordFile
from regraft.inference.backend import Ids, SearchSettings
from regraft.inference.ct2_backend import CT2Backend, ct2_matches_generate, load_converted
from regraft.inference.engine import Engine
from regraft.parents.direction import Direction
from regraft.parents.families import FAMILIES, read_config
from regraft.parents.files import TOKENIZER_FILES
from regraft.parents.model_folder import ModelFolder
from regraft.parents.prompt import Tokenizer


class ExportOrigin(TypedDict):
    weights_sha256: str
    """Of the `model.safetensors` that was converted."""


ORIGIN: RecordFile[ExportOrigin] = RecordFile("origin.json")
COPY_SECONDS = 60
"""Copying an experiment leaves its weights and its export at most this far apart in time."""

log = logging.getLogger(__name__)


def load_export(model: ModelFolder, beam: int | None, precision: str) -> Engine | None:
    """Return None where there is no export, where it would give other outputs than the model, or on a GPU."""
    if precision == "bf16" or (precision == "fp32" and visible_gpus.count()):
        return None
    config = read_config(model.path)
    family = FAMILIES[config["model_type"]]
    try:
        if not _has_current_export(model):
            return None
        settings = SearchSettings.from_config(json.loads((model.path / "generation_config.json").read_bytes()))
        settings = replace(settings, num_beams=beam or settings.num_beams)
        if not ct2_matches_generate(settings):
            return None
        source, target = (_token_names(model.export, side) for side in ("source", "target"))
        compute_type = "int8" if precision == "int8" else "default"
        translator = load_converted(
            str(model.export), family, compute_type=compute_type, inter_threads=_thread_count(), intra_threads=1
        )
    except (OSError, ValueError, RuntimeError) as error:
        log.warning("%s cannot be used (%s), so the model itself is loaded.", model.export, gist(error))
        return None
    if precision == "fp32" and translator.compute_type != "float32":
        return None
    if family.is_decoder_only:
        from regraft.vocabulary.chat import ChatTokenizer  # a Marian model has no need of its library

        tokenizer: Tokenizer = ChatTokenizer.of_child(model.path)
    else:
        tokenizer = _load_tokenizer(model.path, source, target)
    prompt = family.prompt(tokenizer, config.get("prefix") or "", Direction())
    return Engine(family, tokenizer, prompt, CT2Backend(translator, source, target), settings)


def _has_current_export(model: ModelFolder) -> bool:
    """Tell whether the export beside a model was made from these weights and this tokenizer."""
    weights, converted = model.path / "model.safetensors", model.export / "model.bin"
    if not (weights.exists() and converted.exists() and (model.path / "generation_config.json").exists()):
        return False
    names = [path.name for pattern in TOKENIZER_FILES for path in model.path.glob(pattern)]
    if filecmp.cmpfiles(model.path, model.export, names, shallow=False)[0] != names:
        return False
    if not (model.export / ORIGIN).exists():  # an export of the first two releases has only its time to go by
        return model.path.name == "model" and weights.stat().st_mtime <= converted.stat().st_mtime + COPY_SECONDS
    is_in_results = model.experiment.parent.name == "experiments"
    cache = model.experiment.parents[1] if is_in_results else model.experiment
    described = digests.describe(weights, cache)
    with suppress(OSError):  # a folder that cannot be written only makes the next start slower
        digests.remember([described], cache)
    return described["sha256"] == ORIGIN.read(model.export)["weights_sha256"]


class _BackendTokenizer:
    """Does what `TokenizersBackend` does with a `tokenizer.json` that regraft wrote."""

    end_length, needs_instruction = 1, False

    def __init__(self, folder: Path, config: Record, source: Sequence[str]) -> None:
        import tokenizers

        self._backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._backend.encode_special_tokens = True
        self.ids: Mapping[str, int] = {piece: index for index, piece in enumerate(source)}
        self.max_length: int = config["model_max_length"]
        self.unknown = self.ids.get(config.get("unk_token", ""))

    def encode(self, text: str, side: str = "source") -> Ids:
        return self._backend.encode(text).ids

    def decode(self, ids: Ids, side: str = "target") -> str:
        return self._backend.decode(ids, skip_special_tokens=True)


class _SentencePieceTokenizer:
    """Does what `MarianTokenizer` and `M2M100Tokenizer` do with the files that regraft wrote."""

    end_length, needs_instruction = 1, False

    def __init__(self, folder: Path, config: Record, source: Sequence[str], target: Sequence[str]) -> None:
        from sentencepiece import SentencePieceProcessor

        self._is_marian = config["tokenizer_class"] == "MarianTokenizer"
        reads = "source.spm" if self._is_marian else "sentencepiece.bpe.model"
        writes = "target.spm" if config.get("separate_vocabs") else reads
        self._reader, self._writer = (SentencePieceProcessor(str(folder / name)) for name in (reads, writes))
        self._source, self._target, self._config = source, target, config
        roles = [token for key, token in config.items() if key.endswith("_token")]
        self._specials = {*roles, *config.get("additional_special_tokens", ())}
        self.ids: Mapping[str, int] = {piece: index for index, piece in enumerate(source)}
        self.max_length: int = config["model_max_length"]
        self.unknown: int | None = target.index(config["unk_token"])

    @cached_property
    def _target_ids(self) -> dict[str, int]:
        return {piece: index for index, piece in enumerate(self._target)}

    def encode(self, text: str, side: str = "source") -> Ids:
        language = self._config.get("src_lang" if side == "source" else "tgt_lang")
        first = [] if self._is_marian else [f"__{language}__"]
        if side == "target":
            pieces = [*first, *self._writer.encode(text, out_type=str), self._config["eos_token"]]
            return [self._target_ids.get(piece, self._target_ids[self._config["unk_token"]]) for piece in pieces]
        if self._is_marian and text.startswith(">>") and "<<" in text:
            tag, end, text = text.partition("<<")
            first = [tag + end]
        pieces = [*first, *self._reader.encode(text, out_type=str)]
        if self._config.get("ends_source", True) or not pieces:
            pieces.append(self._config["eos_token"])
        return [self.ids.get(piece, self.ids[self._config["unk_token"]]) for piece in pieces]

    def decode(self, ids: Ids, side: str = "target") -> str:
        segmenter, table = (self._reader, self._source) if side == "source" else (self._writer, self._target)
        text: str = segmenter.decode_pieces([table[index] for index in ids if table[index] not in self._specials])
        return (text.replace("▁", " ") if self._is_marian else text).strip()


def _load_tokenizer(model: Path, source: Sequence[str], target: Sequence[str]) -> Tokenizer:
    config = json.loads((model / "tokenizer_config.json").read_bytes())
    if config["tokenizer_class"] == "TokenizersBackend":
        return _BackendTokenizer(model, config, source)
    return _SentencePieceTokenizer(model, config, source, target)


def _token_names(export: Path, side: str) -> Any:
    files = [export / name for name in (f"{side}_vocabulary.json", "vocabulary.json", "shared_vocabulary.json")]
    return json.loads(next(filter(Path.exists, files), files[-1]).read_bytes())


def _thread_count() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else len(os.sched_getaffinity(0))
