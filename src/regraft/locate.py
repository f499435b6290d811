"""Finds the files that the config's paths and model names stand for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regraft.errors import InputError, gist, suggest
from regraft.schema import DataConfig, VocabConfig

SPLITS = ("train", "dev", "test")
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
"""In order of preference. The first pattern that matches is the only one read."""
TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("*.model", "*.spm", "vocab.json", "target_vocab.json", "merges.txt"),
)
SIDE_FILES = ("config.json", "*.index.json", *TOKENIZER_FILES)
TENSORFLOW_FILES = ("checkpoint", "*.index", "tf_model.h5", "saved_model.pb")


def data_files(cfg: DataConfig) -> dict[str, Path]:
    """The given files by role: `train.po`, or `train.source` and `train.target`, and so for dev and test."""
    files: dict[str, Path] = {}
    for split in SPLITS:
        if given := getattr(cfg, split):
            path = _from_root(cfg.root, given)
            files |= {f"{split}.{role}": file for role, file in _corpus_files(f"data.{split}", path, cfg).items()}
    return files


def vocab_files(cfg: VocabConfig, root: str | None) -> dict[str, Path]:
    """The given files by their side: `both`, `source` or `target`."""
    files = {}
    for side, key in {"both": "file", "source": "source_file", "target": "target_file"}.items():
        if given := getattr(cfg, key):
            files[side] = path = _from_root(root, given)
            if not path.is_file():
                raise InputError(f"vocab.{key}: {path} is not a file. {_nearest(path, 'Check the path.')}")
    return files


def model_files(model: str, key: str = "parent.model") -> dict[str, Path]:
    """The files of a model's folder that regraft reads, by name; none if `model` is a name on the hub."""
    folder = Path(model).expanduser().absolute()
    if not model or not folder.is_dir():
        if not folder.exists() and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model, re.ASCII):
            return {}
        raise InputError(f"{key}: {model!r} is not a folder. {_nearest(folder, 'Give the folder of a model.')}")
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


@contextmanager
def hub_errors(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's errors and its HTTP library's share no other base
        hint = _nearest(Path(model), "Check the name, parent.revision and the network.")
        reason = gist(error.__cause__ or error)
        raise InputError(
            f"parent.model: {model} is no folder, and the hub did not give it ({reason}). {hint}"
        ) from None


def _from_root(root: str | None, path: str) -> Path:
    return (Path(root or "").expanduser() / Path(path).expanduser()).absolute()


def _corpus_files(key: str, path: Path, cfg: DataConfig) -> dict[str, Path]:
    plain = re.sub(r"(?i)\.gz$", "", str(path))
    if path.is_file() and plain.lower().endswith(".po"):
        return {"po": path}
    stem = str(path)
    if path.is_file():
        stem, _, suffix = plain.rpartition(".")
        if suffix not in (cfg.source_lang, cfg.target_lang):
            stem = str(path)
    sides = {"source": f"{stem}.{cfg.source_lang}", "target": f"{stem}.{cfg.target_lang}"}
    found = {
        side: [file for file in (Path(name), Path(f"{name}.gz")) if file.is_file()] for side, name in sides.items()
    }
    if not any(found.values()):
        wanted = f"a PO file, or the stem of NAME.{cfg.source_lang} and NAME.{cfg.target_lang}"
        if path.exists():
            raise InputError(f"{key}: {path} is not {wanted}. Give one of those, plain or gzip.")
        raise InputError(f"{key}: found nothing at {path}. {_nearest(path, f'Give {wanted}.')}")
    for side, files in found.items():
        if not files:
            others = sorted(file.name for file in path.parent.iterdir() if str(file).startswith(f"{stem}."))
            raise InputError(f"{key}: {sides[side]} is missing. Check data.{side}_lang; there are {', '.join(others)}.")
        if len(files) > 1:
            raise InputError(f"{key}: both {files[0]} and {files[1]} exist. Move one of them away.")
    return {side: files[0] for side, files in found.items()}


def _nearest(path: Path, otherwise: str) -> str:
    """Suggest a mend for the first part of `path` that does not exist."""
    while not path.parent.exists():
        path = path.parent
    names = {entry.name for entry in path.parent.iterdir()} if path.parent.is_dir() else set()
    stems = {name.removesuffix(".gz").rpartition(".")[0] for name in names if ".po" not in name}
    return suggest(path.name, sorted((names | stems) - {path.name}), otherwise)
