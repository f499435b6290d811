"""Finds the files that the config's paths and model names stand for."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regraft.base.errors import InputError, gist
from regraft.base.paths import existing_file, nearest
from regraft.config.schema import VocabConfig
from regraft.parents.toolkits import refuse_raw_checkpoint
from regraft.realtext.about import ABOUT

WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")
"""Only the files of the first pattern that matches are read. Each pattern also matches shards."""
TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("*.model", "*.spm", "vocab.json", "target_vocab.json", "merges.txt"),
    *("chat_template.jinja", "prompt.json"),
)
NON_WEIGHT_FILES = ("config.json", "*.index.json", *TOKENIZER_FILES)
USAGE_FILES = ("generation_config.json", ABOUT.name, "README.md")
"""These say how to translate with a model. A child takes none of them over from its parent."""
SNAPSHOT = "snapshot"
"""This file in a parent step's folder holds the path to which a cluster's head node has downloaded the model."""
TENSORFLOW_FILES = ("checkpoint", "*.index", "tf_model.h5", "saved_model.pb")


def vocab_files(cfg: VocabConfig, root: str | None) -> dict[str, Path]:
    """Return the user's vocabulary files by their side: `both`, `source` or `target`."""
    keys = {"both": "file", "source": "source_file", "target": "target_file"}
    return {
        side: existing_file(f"vocab.{key}", root, getattr(cfg, key)) for side, key in keys.items() if getattr(cfg, key)
    }


def model_files(model: str, key: str = "parent.model") -> dict[str, Path]:
    """Return, by name, the files that regraft reads in a model's folder. A name on the hub gives no files."""
    folder = Path(model).expanduser().absolute()
    if model and not any(folder.glob("model.safetensors*")) and not any(folder.glob("pytorch_model*")):
        refuse_raw_checkpoint(folder)
    if not model or not folder.is_dir():
        if not folder.exists() and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model, re.ASCII):
            return {}
        raise InputError(f"{key}: {model!r} is not a folder. {nearest(folder, 'Give the folder of a model.')}")
    files = {path.name: path for pattern in NON_WEIGHT_FILES for path in folder.glob(pattern)}
    weights = _weight_files(folder)
    if not weights and any(path.is_file() for pattern in TENSORFLOW_FILES for path in folder.glob(pattern)):
        raise InputError(f"{folder} is a TensorFlow checkpoint, which regraft cannot read. Give a transformers model.")
    if not weights and (folder / "model.bin").exists():
        raise InputError(
            f"{folder} is a CTranslate2 model. Give the transformers model that it was made from, or import it: "
            f"regraft update-vocab --model_dir {shlex.quote(str(folder))} --output_dir imported"
        )
    required = {
        "config.json": "config.json" in files,
        "model.safetensors or pytorch_model.bin": weights,
        "tokenizer": files.keys() & {"tokenizer.json", "spiece.model", "sentencepiece.bpe.model", "vocab.json"}
        or _names_byt5(files),
    }
    for part, is_present in required.items():
        if not is_present:
            raise InputError(f"{folder} has no {part}. Save both the model and its tokenizer with save_pretrained.")
    return dict(sorted((files | {path.name: path for path in weights}).items()))


def _names_byt5(files: dict[str, Path]) -> bool:
    """Tell whether the tokenizer is ByT5's, which needs no file of pieces."""
    configs = (path for name, path in files.items() if name in ("config.json", "tokenizer_config.json"))
    return any(b'"ByT5Tokenizer"' in path.read_bytes() for path in configs)


def _weight_files(folder: Path) -> list[Path]:
    for pattern in WEIGHT_PATTERNS:
        if paths := list(folder.glob(pattern)):
            return paths
    return []


def hub_config(model: str, revision: str | None) -> Path:
    """Download the model's `config.json`, and return the folder in the hub's cache that holds it."""
    from huggingface_hub import hf_hub_download  # a rerun has no need of this slow import

    with hub_errors(model, revision):
        return Path(hf_hub_download(model, "config.json", revision=revision)).parent


def hub_snapshot(model: str, revision: str | None, key: str = "parent.model") -> Path:
    """Download the model, and return its folder in the hub's cache, which is named after its commit."""
    from huggingface_hub import snapshot_download, utils

    utils.disable_progress_bars()  # type: ignore[attr-defined]
    with hub_errors(model, revision, key):
        for weight_pattern in WEIGHT_PATTERNS:
            patterns = [*NON_WEIGHT_FILES, *USAGE_FILES, weight_pattern]
            folder = Path(snapshot_download(model, revision=revision, allow_patterns=patterns))
            if any(folder.glob(weight_pattern)):
                break
    return folder


@contextmanager
def hub_errors(model: str, revision: str | None, key: str = "parent.model") -> Iterator[None]:
    """Turn any failure of a download into an InputError."""
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    log_in = "log in with `hf auth login` or set HF_TOKEN"
    try:
        yield
    except GatedRepoError:
        raise InputError(
            f"{key}: {model} is gated. Ask for access at https://huggingface.co/{model}, and then {log_in}."
        ) from None
    except Exception as error:  # the hub's errors and its HTTP library's share no other base
        advice = f"Check the name{', parent.revision' if key == 'parent.model' else ''} and the network."
        if isinstance(error, RepositoryNotFoundError):  # the hub says the same of a private model
            advice += f" For a private model, {log_in}."
        hint, wanted = nearest(Path(model), advice), f"it at {revision}" if revision else "it"
        reason = gist(error.__cause__ or error)
        raise InputError(f"{key}: {model} is no folder, and the hub did not give {wanted} ({reason}). {hint}") from None
