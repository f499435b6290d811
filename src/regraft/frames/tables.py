"""Reads and writes Kaldi's tables through kaldi-native-io, which never sees a user's path or specifier."""

import codecs
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import kaldi_native_io
from numpy.typing import NDArray

from regraft.base.errors import InputError
from regraft.formats.text import open_bytes
from regraft.frames import sizes
from regraft.frames.specifiers import read_script

MARK = "\x7fmark"
"""An entry with this key is put at both ends of an archive. The library ends without an error where one is damaged."""
STDERR = 2

Entries = Iterator[tuple[str, Any]]


class Content(NamedTuple):
    words: str
    reader: type
    empty: str
    """An empty value, as text."""
    end_of_value: sizes.EndOfValue


CONTENTS = {
    "features": Content("matrices", kaldi_native_io.SequentialFloatMatrixReader, "[ ]", sizes.end_of_matrix),
    "alignments": Content(
        "vectors of whole numbers", kaldi_native_io.SequentialInt32VectorReader, "", sizes.end_of_alignment
    ),
    "posteriors": Content(
        "posteriors, as ali-to-post writes them", kaldi_native_io.SequentialPosteriorReader, "", sizes.end_of_posterior
    ),
    "weights": Content("vectors of numbers", kaldi_native_io.SequentialFloatVectorReader, "[ ]", sizes.end_of_vector),
}


@contextmanager
def open_table(key: str, is_script: bool, files: Mapping[str, Path], workspace: Path) -> Iterator[Entries]:
    """Read the table of a config key such as `frames.dev.features`. `files` are those of `table_files`."""
    content = CONTENTS[key.rpartition(".")[2]]
    with tempfile.TemporaryDirectory(dir=workspace) as large, tempfile.TemporaryDirectory() as plain, _quiet():
        table, mark = Path(plain, "table"), f"\n{MARK} {content.empty}\n".encode()
        if is_script:
            _check_script(key, files, content)
            Path(plain, "mark").write_text(f"{content.empty}\n")
            entries = "".join(_linked_entries(key, files, Path(plain)))
            table.write_text(f"{MARK} {plain}/mark\n{entries}{MARK} {plain}/mark\n")
        else:
            table.symlink_to(Path(large, "table").absolute())
            with open_bytes(files[key]) as archive, table.open("wb") as copy:
                copy.write(mark + archive.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8))
                shutil.copyfileobj(archive, copy)
                copy.flush()
                sizes.check_archive(table, content.end_of_value, files[key])
                copy.write(mark)
        with content.reader(f"{'scp' if is_script else 'ark'}:{table}") as reader:
            yield _between_marks(iter(reader), files[key], content)


def write_matrices(path: Path, matrices: Iterable[tuple[str, NDArray[Any]]]) -> None:
    with path.open("wb") as file, kaldi_native_io.FloatMatrixWriter(f"ark:/dev/fd/{file.fileno()}") as writer:
        for utterance, matrix in matrices:
            writer.write(utterance, matrix)


def _check_script(key: str, files: Mapping[str, Path], content: Content) -> None:
    for path, entries in groupby(read_script(files[key]), attrgetter("path")):
        offsets = ((entry.utterance, entry.offset) for entry in entries)
        sizes.check_offsets(files[f"{key} {path}"], content.end_of_value, offsets)


def _linked_entries(key: str, files: Mapping[str, Path], folder: Path) -> Iterator[str]:
    """Yield a script's lines, with each archive under a plain name in `folder`."""
    links: dict[str, Path] = {}
    for utterance, path, place, _ in read_script(files[key]):
        if path not in links:
            links[path] = folder / str(len(links))
            links[path].symlink_to(files[f"{key} {path}"])
        yield f"{utterance} {links[path]}{place}\n"


def _between_marks(entries: Entries, path: Path, content: Content) -> Entries:
    seen: dict[str, None] = {}
    try:
        next(entries)
        for utterance, value in entries:
            if utterance == MARK:
                return
            if utterance in seen:
                raise InputError(f"{path} has the utterance {utterance} twice. Keep one.")
            seen[utterance] = None
            yield utterance, value
    except (RuntimeError, MemoryError, UnicodeDecodeError):
        pass
    if seen:
        raise InputError(f"{path} is damaged or cut off near the utterance {[*seen][-1]}. Write or copy it again.")
    raise InputError(f"{path} is not a table of {content.words}. Check the key, and put scp: before a script's path.")


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the library's warnings, which it writes with the names of its C++ functions."""
    saved = os.dup(STDERR)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), STDERR)
        yield
    finally:
        os.dup2(saved, STDERR)
        os.close(saved)
