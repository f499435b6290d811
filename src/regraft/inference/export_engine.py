"""Loads an experiment's CTranslate2 export without torch and transformers, which take seconds to import."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2

from regraft.base import visible_gpus
from regraft.base.records import Record
from regraft.inference.ct2_beams import CT2Beams, searches_alike
from regraft.inference.decoding import Ids
from regraft.inference.engine import Engine, Tokenizer

COPY_SECONDS = 60
"""Weights that are newer than the export by more than this were replaced since."""


def load_export(model: Path, beam: int | None, precision: str) -> Engine | None:
    """Return None where there is no export, where it would give other outputs than the model, or on a GPU."""
    export = model.with_name("ctranslate2")
    if model.name != "model" or precision == "bf16" or (precision == "fp32" and visible_gpus.count()):
        return None
    try:
        if (model / "model.safetensors").stat().st_mtime > (export / "model.bin").stat().st_mtime + COPY_SECONDS:
            return None
        settings, config = _read(model / "generation_config.json"), _read(model / "config.json")
        settings["num_beams"] = beam or settings.get("num_beams", 1)
        if not searches_alike(settings) or "max_length" not in settings:
            return None
        source, target = (_names(export, side) for side in ("source", "target"))
        tokenizer = _load_tokenizer(model, source, target)
        compute_type = "int8" if precision == "int8" else "default"
        translator = ctranslate2.Translator(
            str(export), compute_type=compute_type, inter_threads=_thread_count(), intra_threads=1
        )
    except Exception:  # each file's parser has errors of its own, and the model's loader explains those that matter
        return None
    if precision == "fp32" and translator.compute_type != "float32":
        return None
    return Engine(tokenizer, CT2Beams(translator, source, target), settings, config.get("prefix") or "")


class _BackendTokenizer:
    """Does what `TokenizersBackend` does with a `tokenizer.json` that regraft wrote."""

    def __init__(self, folder: Path, config: Record, source: Sequence[str]) -> None:
        import tokenizers

        self._backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._backend.encode_special_tokens = True
        self.ids = {piece: index for index, piece in enumerate(source)}
        self.max_length: int = config["model_max_length"]
        self.unknown = self.ids.get(config.get("unk_token", ""))

    def encode(self, text: str) -> Ids:
        return self._backend.encode(text).ids

    def decode(self, ids: Ids) -> str:
        return self._backend.decode(ids, skip_special_tokens=True)

    source_text = decode


class _SentencePieceTokenizer:
    """Does what `MarianTokenizer` and `M2M100Tokenizer` do with the files that regraft wrote."""

    def __init__(self, folder: Path, config: Record, source: Sequence[str], target: Sequence[str]) -> None:
        from sentencepiece import SentencePieceProcessor

        self._is_marian = config["tokenizer_class"] == "MarianTokenizer"
        reads = "source.spm" if self._is_marian else "sentencepiece.bpe.model"
        writes = "target.spm" if config.get("separate_vocabs") else reads
        self._reader, self._writer = (SentencePieceProcessor(str(folder / name)) for name in (reads, writes))
        self._source, self._target, self._config = source, target, config
        roles = [token for key, token in config.items() if key.endswith("_token")]
        self._specials = {*roles, *config.get("additional_special_tokens", ())}
        self.ids = {piece: index for index, piece in enumerate(source)}
        self.max_length: int = config["model_max_length"]
        self.unknown: int | None = target.index(config["unk_token"])

    def encode(self, text: str) -> Ids:
        first = [] if self._is_marian else [f"__{self._config['src_lang']}__"]
        if self._is_marian and text.startswith(">>") and "<<" in text:
            tag, end, text = text.partition("<<")
            first = [tag + end]
        pieces = [*first, *self._reader.encode(text, out_type=str)]
        if self._config.get("ends_source", True) or not pieces:
            pieces.append(self._config["eos_token"])
        return [self.ids.get(piece, self.ids[self._config["unk_token"]]) for piece in pieces]

    def decode(self, ids: Ids) -> str:
        return self._text(self._writer, [self._target[index] for index in ids])

    def source_text(self, ids: Ids) -> str:
        return self._text(self._reader, [self._source[index] for index in ids])

    def _text(self, segmenter: Any, pieces: Sequence[str]) -> str:
        text: str = segmenter.decode_pieces([piece for piece in pieces if piece not in self._specials])
        return (text.replace("▁", " ") if self._is_marian else text).strip()


def _load_tokenizer(model: Path, source: Sequence[str], target: Sequence[str]) -> Tokenizer:
    config = _read(model / "tokenizer_config.json")
    if config["tokenizer_class"] == "TokenizersBackend":
        return _BackendTokenizer(model, config, source)
    return _SentencePieceTokenizer(model, config, source, target)


def _names(export: Path, side: str) -> list[str]:
    own = export / f"{side}_vocabulary.json"
    names: list[str] = json.loads((own if own.exists() else export / "shared_vocabulary.json").read_bytes())
    return names


def _read(path: Path) -> Record:
    record: Record = json.loads(path.read_bytes())
    return record


def _thread_count() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else len(os.sched_getaffinity(0))
