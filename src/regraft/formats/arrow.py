"""Parquet files, and data sets that the Hugging Face library has saved."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from regraft.base.errors import InputError, refusing, suggest
from regraft.config.read_options import ReadOptions
from regraft.formats.columns import SAMPLE_ROWS
from regraft.formats.entry import Entry
from regraft.formats.records import choose_columns, flatten
from regraft.formats.text import open_bytes

BATCH_ROWS = 256
USUAL_SPLITS = {"train": ["train"], "dev": ["validation", "dev", "valid", "val"], "test": ["test"]}


def read_parquet(path: Path, data: ReadOptions) -> Iterator[Entry]:
    with open_bytes(path) as file, refusing(f"{path} does not load as Parquet", "Copy or save it again."):
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        yield from _entries(path, parquet.iter_batches(BATCH_ROWS), data)


def read_saved(state: Path, data: ReadOptions) -> Iterator[Entry]:
    """Read the folder that `save_to_disk` wrote for one split, given its `state.json`."""
    with refusing(f"{state.parent} does not load as a data set", "Save it again."):
        dataset = datasets_library(data).load_from_disk(str(state.parent))
        yield from _entries(state.parent, dataset.data.table.to_batches(BATCH_ROWS), data)


def saved_files(folder: Path, data: ReadOptions) -> list[Path]:
    """List the files of the split that `data` asks for, `state.json` first. Refuse any outside its folder."""
    if (folder / "dataset_dict.json").exists():
        splits = [path.parent.name for path in folder.glob("*/state.json")]
        folder /= choose_split(sorted(splits), data)
    try:
        names = [file["filename"] for file in json.loads((folder / "state.json").read_bytes())["_data_files"]]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder}/state.json is damaged. Save the data set again.") from None
    present = [path.name for path in folder.iterdir()]
    if foreign := [name for name in names if name not in present]:
        raise InputError(f"{folder}/state.json names {foreign[0]}, which is not in that folder. Save the set again.")
    return [folder / name for name in ("state.json", *names)]


def choose_split(splits: list[str], data: ReadOptions) -> str:
    """Return the split that the config names, or else the one whose name is usual for the set's purpose."""
    wanted = [data.split] if data.split else USUAL_SPLITS[data.purpose]
    for split in wanted:
        if split in splits:
            return split
    hint = suggest(wanted[0], splits, f"Set {data.option('split')} to one of {', '.join(splits)}.")
    raise InputError(f"{data.key}: {data.path} has no split {wanted[0]}. {hint}")


def datasets_library(data: ReadOptions) -> Any:
    """Import the optional `datasets` library, or say how to install it."""
    try:
        import datasets
    except ImportError:
        raise InputError(f"{data.key} is a Hugging Face data set. Run: pip install datasets") from None
    datasets.disable_progress_bars()
    return datasets


def _entries(path: Path, batches: Iterable[Any], data: ReadOptions) -> Iterator[Entry]:
    columns, row = None, 0
    for batch in filter(len, batches):
        if columns is None:
            sample = [flatten(record, str(path)) for record in batch[:SAMPLE_ROWS].to_pylist()]
            columns = choose_columns(path, sample, data, "row")
            # Only the columns in use are converted, because others may be large, as sound and pictures are.
            used_fields = [
                name for name in batch.schema.names if any(f"{key}.".startswith(f"{name}.") for key in columns.used)
            ]
        for record in batch.select(used_fields).to_pylist():
            row += 1
            yield columns.entry(row, flatten(record, str(path)))
