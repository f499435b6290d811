"""Finds the files that the config's paths and model names stand for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regraft.base.errors import InputError, gist
from regraft.base.paths import existing_file, nearest
from regraft.config.schema import VocabConfig

WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
"""In order of preference. The first pattern that matches is the only one read."""
TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("*.model", "*.spm", "vocab.json", "target_vocab.json", "merges.txt"),
)
SIDE_FILES = ("config.json", "*.index.json", *TOKENIZER_FILES)
SNAPSHOT = "snapshot"
"""In a parent step's folder: the path at which the head of a cluster run has put the download."""
TENSORFLOW_FILES = ("checkpoint", "*.index", "tf_model.h5", "saved_model.pb")


def vocab_files(cfg: VocabConfig, root: str | None) -> dict[str, Path]:
    """The given files by their side: `both`, `source` or `target`."""
    keys = {"both": "file", "source": "source_file", "target": "target_file"}
    return {
        side: existing_file(f"vocab.{key}", root, getattr(cfg, key)) for side, key in keys.items() if getattr(cfg, key)
    }


def model_files(model: str, key: str = "parent.model") -> dict[str, Path]:
    """The files of a model's folder that regraft reads, by name; none if `model` is a name on the hub."""
    folder = Path(model).expanduser().absolute()
    if not model or not folder.is_dir():
        if not folder.exists() and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model, re.ASCII):
            return {}
        raise InputError(f"{key}: {model!r} is not a folder. {nearest(folder, 'Give the folder of a model.')}")
    files = {path.name: path for pattern in SIDE_FILES for path in folder.glob(pattern)}
    weights = next(filter(None, (list(folder.glob(pattern)) for pattern in WEIGHTS)), [])
    if not weights and any(path.is_file() for pattern in TENSORFLOW_FILES for path in folder.glob(pattern)):
        raise InputError(f"{folder} is a TensorFlow checkpoint, which regraft cannot read. Give a transformers model.")
    if not weights and (folder / "model.bin").exists():
        raise InputError(f"{folder} is a CTranslate2 model. Give the transformers model that it was made from.")
    for what, found in {
        "config.json": "config.json" in files,
        "model.safetensors or pytorch_model.bin": weights,
        "tokenizer": files.keys() & {"tokenizer.json", "spiece.model", "sentencepiece.bpe.model", "vocab.json"},
    }.items():
        if not found:
            raise InputError(f"{folder} has no {what}. Save both the model and its tokenizer with save_pretrained.")
    return dict(sorted((files | {path.name: path for path in weights}).items()))


def hub_config(model: str, revision: str | None) -> Path:
    """The folder in the hub's cache that holds the model's `config.json`."""
    from huggingface_hub import hf_hub_download  # a rerun has no need of this slow import

    with hub_errors(model):
        return Path(hf_hub_download(model, "config.json", revision=revision)).parent


def hub_snapshot(model: str, revision: str | None) -> Path:
    """The model's folder in the hub's cache, which is named after its commit."""
    from huggingface_hub import snapshot_download, utils

    utils.disable_progress_bars()  # type: ignore[attr-defined]
    with hub_errors(model):
        for weights in WEIGHTS:
            folder = Path(
                snapshot_download(model, revision=revision, allow_patterns=[*SIDE_FILES, "README.md", weights])
            )
            if any(folder.glob(weights)):
                break
    return folder


@contextmanager
def hub_errors(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's errors and its HTTP library's share no other base
        hint = nearest(Path(model), "Check the name, parent.revision and the network.")
        reason = gist(error.__cause__ or error)
        raise InputError(
            f"parent.model: {model} is no folder, and the hub did not give it ({reason}). {hint}"
        ) from None
