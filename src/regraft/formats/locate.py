"""Finds the files and the format of each set of pairs."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from regraft.base.errors import InputError
from regraft.base.paths import existing_file, from_root, nearest
from regraft.config.data_schema import HUB
from regraft.config.datasets import DataSet
from regraft.config.file_formats import FORMATS
from regraft.config.read_options import ReadOptions
from regraft.formats.text import OPENERS, unpacked

SUFFIXES = {suffix: name for name, kind in FORMATS.items() for suffix in kind.suffixes}
SAVED_DATASET_FILES = ("state.json", "dataset_dict.json")
Options = TypeVar("Options", bound=ReadOptions)


def locate_set(data: DataSet, root: str | None) -> tuple[DataSet, dict[str, Path]]:
    """Return the set with its format filled in, and its files by role. A set to be fetched has no `pairs` file yet."""
    files: dict[str, Path] = {}
    if data.on_hub:
        data = replace(data, format="parquet")
    elif data.path:
        data, files = locate_pairs(data, root)
    for name in ("where", "reference_columns", "sentence_weights_column", "word_weights_column"):
        if getattr(data, name) and not FORMATS[str(data.format)].has_columns:
            raise InputError(f"{data.key} has no columns, so {name} cannot hold for it. Set that only where it can.")

    for role, name in ("weight", "sentence_weights_file"), ("word_weights", "word_weights_file"):
        if given := getattr(data, name):
            files[role] = existing_file(data.option(name), root, given)
    for number, given in enumerate(data.reference_files or (), 2):
        files[f"reference {number}"] = existing_file(data.option("reference_files"), root, given)
    return data, files


def locate_pairs(data: Options, root: str | None = None) -> tuple[Options, dict[str, Path]]:
    """Return the options with their format filled in, and the files that hold the pairs, by role."""
    path = from_root(root, str(data.path))
    data = replace(data, format=data.format or _guess_format(path, data))
    return data, _pair_files(path, data)


def locate_text(text: DataSet, root: str | None) -> Path:
    """Return a monolingual text's file, perhaps compressed. Refuse one whose suffix names more than lines."""
    names = (f"{text.path}{end}" for end in ("", *OPENERS))
    path = existing_file(
        text.key, root, next((name for name in names if from_root(root, name).exists()), str(text.path))
    )
    suffix = unpacked(path).suffix.lower()
    if suffix in SUFFIXES and suffix != ".txt" and suffix[1:] not in text.languages:
        raise InputError(f"{text.key}: {path} is a {suffix} file. Give plain text, with a sentence on each line.")
    return path


def _guess_format(path: Path, data: ReadOptions) -> str:
    if any((path / name).is_file() for name in SAVED_DATASET_FILES):
        return "dataset"
    is_stem = any(
        path.with_name(f"{path.name}.{data.source_lang}{end}").exists() for end in ("", *OPENERS) if path.name
    )
    if path.is_dir() and not is_stem:
        return "catalogues"
    if not path.is_file() or (suffix := unpacked(path).suffix)[1:] in data.languages:
        return "lines"
    return SUFFIXES.get(suffix.lower(), "lines")


def _pair_files(path: Path, data: ReadOptions) -> dict[str, Path]:
    if data.format == "lines":
        return _line_files(path, data)
    if data.format == "catalogues":
        from regraft.formats.catalogues import catalogue_files

        return catalogue_files(path if path.is_dir() else existing_file(data.key, None, str(path)), data)
    if data.format != "dataset":
        return {"pairs": existing_file(data.key, None, str(path))}
    from regraft.formats.arrow import saved_files  # most runs have no need of this slow import

    state, *shards = saved_files(path, data)
    return {"pairs": state} | {f"shard {number}": shard for number, shard in enumerate(shards)}


def _line_files(path: Path, data: ReadOptions) -> dict[str, Path]:
    """Find the two line-aligned files, either perhaps compressed, from their stem or from the name of one."""
    uncompressed = path.with_suffix("") if path.suffix.lower() in OPENERS else path
    names_one_side = path.is_file() and uncompressed.suffix[1:] in data.languages
    stem = str(uncompressed.with_suffix("") if names_one_side else path)
    sides = {side: f"{stem}.{language}" for side, language in zip(("source", "target"), data.languages, strict=True)}
    files_by_side = {
        side: [file for suffix in ("", *OPENERS) if (file := Path(name + suffix)).is_file()]
        for side, name in sides.items()
    }
    if not any(files_by_side.values()):
        wanted = f"a file of pairs, or the stem of NAME.{data.source_lang} and NAME.{data.target_lang}"
        if path.is_file():
            raise InputError(
                f"{data.key}: the suffix of {path} names neither a format nor one of your languages. "
                f"Set {data.option('format')}, or save it as one of {' '.join(sorted(set(SUFFIXES.values())))}."
            )
        if path.exists():
            raise InputError(f"{data.key}: {path} is a folder, and no saved data set. Give {wanted}.")
        hint = nearest(path, f"Give {wanted}, or {HUB}NAME for a data set on the hub.")
        raise InputError(f"{data.key}: found nothing at {path}. {hint}")
    for side, files in files_by_side.items():
        if not files:
            others = sorted(file.name for file in path.parent.iterdir() if str(file).startswith(f"{stem}."))
            key = data.option(f"{side}_lang")
            raise InputError(f"{data.key}: {sides[side]} is missing. Check {key}; there are {', '.join(others)}.")
        if len(files) > 1:
            raise InputError(f"{data.key}: both {files[0]} and {files[1]} exist. Move one of them away.")
    return {side: files[0] for side, files in files_by_side.items()}
