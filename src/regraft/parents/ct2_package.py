"""Reads the files of a CTranslate2 model, from its folder or from a package of Argos Translate."""

import json
import math
import struct
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import IO, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from regraft.base.errors import InputError
from regraft.base.records import Record

WEIGHTS, ARGOS_SUFFIX = "model.bin", ".argosmodel"
SEGMENTER_SUFFIXES = (".model", ".spm")
NEWEST_VERSION = 6
DTYPES = ("<f4", "i1", "<i2", "<i4", "<f2", "<u2")
"""The types of variables, by their numbers in the file. The last stands for bfloat16, which NumPy lacks."""
DTYPE_BY_SIZE = {4: "<f4", 2: "<i2", 1: "i1"}
"""Before version 4, the file has only the size of an item."""
HEADS_BY_OLD_SPEC = {"TransformerBase": 8, "TransformerBig": 16}
MOST_PACKED = 20
"""A package may unpack to this many times its size. Weights hardly shrink at all."""

Parsed = TypeVar("Parsed")
Variables = dict[str, NDArray[Any]]
"""Tied variables are one object under several names."""


@dataclass(frozen=True)
class CT2Package:
    path: Path
    """The folder or the archive that the user named."""
    root: Traversable
    model: Traversable
    """The folder that holds the weights: `root` itself, or its folder `model`."""

    @classmethod
    def find(cls, path: Path) -> Self | None:
        """Return None where `path` is neither a CTranslate2 folder nor an Argos package, packed or not."""
        if path.is_file() and path.suffix.lower() == ARGOS_SUFFIX:
            root = _root_of_archive(path)
            return cls(path, root, root / "model")
        if any(path.glob("*.safetensors")):  # a transformers model may have its conversion beside it
            return None
        folder = next((folder for folder in (path, path / "model") if (folder / WEIGHTS).is_file()), None)
        return cls(path, path, folder) if folder else None

    @classmethod
    def of_files(cls, files: dict[str, Path]) -> Self | None:
        """Find the package that `files` came from."""
        name, path = next(iter(files.items()))
        return cls.find(path if name == ARGOS_SUFFIX else path.parents[name.count("/")])

    @property
    def files(self) -> dict[str, Path]:
        """Return, by name, the files on the disk that an import reads."""
        if self.path.is_file():
            return {ARGOS_SUFFIX: self.path}
        paths = sorted(Path(str(file)) for file in (*self.model_files, *self.segmenter_files))
        return {str(path.relative_to(self.path)): path for path in paths}

    @property
    def model_files(self) -> list[Traversable]:
        """List the files that CTranslate2 itself loads."""
        named = (WEIGHTS, "config.json")
        return [file for file in self.model.iterdir() if file.name in named or "_vocabulary." in file.name]

    @property
    def segmenter_files(self) -> list[Traversable]:
        files = {file.name: file for folder in (self.root, self.model) for file in folder.iterdir() if file.is_file()}
        return [files[name] for name in sorted(files) if name.lower().endswith(SEGMENTER_SUFFIXES)]

    @cached_property
    def config(self) -> Record:
        """Return the entries of `config.json`, which older models lack."""
        return self._json(self.model / "config.json", dict)

    @property
    def metadata(self) -> Record:
        """Return what an Argos package says of itself."""
        return self._json(self.root / "metadata.json", dict)

    @cached_property
    def outline(self) -> Variables:
        """Return the scalars, and zeros in the shape of each other variable. That reads little of the file."""
        return self.variables(with_tensors=False)

    def variables(self, with_tensors: bool = True) -> Variables:
        """Return all variables, with the weights in float32."""
        try:
            with (self.model / WEIGHTS).open("rb") as file:
                return _parse(file, with_tensors, self.path)
        except (struct.error, ValueError, LookupError, EOFError, zipfile.BadZipFile):
            raise InputError(
                f"{self.path}: {WEIGHTS} is cut off, or no CTranslate2 model. Copy or convert the model again."
            ) from None

    def tokens(self, side: str) -> list[str]:
        """List the tokens of the `source` or the `target`, in the order of their rows."""
        for name in ("shared", side):
            if (file := self.model / f"{name}_vocabulary.json").is_file():
                return list(map(str, self._json(file, list)))
            if (file := self.model / f"{name}_vocabulary.txt").is_file():
                lines = file.read_bytes().decode(errors="replace").removesuffix("\n").split("\n")
                return [line.removesuffix("\r") for line in lines]
        raise InputError(f"{self.path} has no {side}_vocabulary.json or .txt. Copy the whole CTranslate2 folder.")

    def _json(self, file: Traversable, kind: type[Parsed]) -> Parsed:
        """Read a file that holds a list or a dict. A missing one gives an empty value."""
        with suppress(ValueError):
            if isinstance(value := json.loads(file.read_bytes()) if file.is_file() else kind(), kind):
                return value
        raise InputError(f"{self.path}: {file.name} is damaged. Copy or convert the model again.")


def _root_of_archive(path: Path) -> Traversable:
    """Return the folder in which an archive holds `model/`. Nothing is unpacked to the disk."""
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a whole zip archive, as an Argos package is. Download it again.") from None
    if sum(member.file_size for member in archive.infolist()) > MOST_PACKED * path.stat().st_size:
        raise InputError(f"{path} unpacks to over {MOST_PACKED} times its size, as no model does. Check its origin.")
    top = zipfile.Path(archive)
    for root in (top, *(entry for entry in top.iterdir() if entry.is_dir())):
        if (root / "model" / WEIGHTS).is_file():
            return root
    raise InputError(f"{path} holds no model/{WEIGHTS}. Give a package that translates.")


def _parse(file: IO[bytes], with_tensors: bool, path: Path) -> Variables:
    def number(code: str) -> int:
        return int(struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0])

    def text() -> str:
        return file.read(number("H"))[:-1].decode()

    if not 2 <= (version := number("I")) <= NEWEST_VERSION:
        raise InputError(f"{path}: {WEIGHTS} is not in the versions 2 to {NEWEST_VERSION} of CTranslate2's format.")
    spec, _revision = text(), number("I")
    if spec not in ("TransformerSpec", *HEADS_BY_OLD_SPEC):
        raise InputError(f"{path} holds a {spec}. Only a Transformer with an encoder and a decoder can be a parent.")
    variables = {"num_heads": np.array(HEADS_BY_OLD_SPEC[spec])} if spec in HEADS_BY_OLD_SPEC else {}
    for _ in range(number("I")):
        name, shape = text(), [number("I") for _ in range(number("B"))]
        dtype = np.dtype((DTYPES if version >= 4 else DTYPE_BY_SIZE)[number("B")])
        size = number("I") * (1 if version >= 4 else dtype.itemsize)
        if size != math.prod(shape) * dtype.itemsize:
            raise ValueError(name)
        if with_tensors or not shape:
            variables[name] = np.frombuffer(file.read(size), dtype).reshape(shape)
        else:
            file.seek(size, 1)
            variables[name] = np.broadcast_to(np.float32(0), shape)
    for name in [name for name in variables if name.endswith("/weight_scale")]:
        scale, weight = variables.pop(name), name.removesuffix("_scale")
        if with_tensors:
            variables[weight] = variables[weight] / _widened(scale).reshape(-1, 1)
    variables = {name: _widened(value) for name, value in variables.items()}
    aliases = {text(): text() for _ in range(number("I") if version >= 3 else 0)}
    return variables | {alias: variables[name] for alias, name in aliases.items()}


def _widened(value: NDArray[Any]) -> NDArray[Any]:
    """Turn float16 and bfloat16 into float32."""
    if value.dtype == np.uint16:
        return (value.astype(np.uint32) << 16).view(np.float32)
    return value.astype(np.float32) if value.dtype == np.float16 else value
