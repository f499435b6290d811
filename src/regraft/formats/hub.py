"""Downloads a data set from the Hugging Face hub, as one Parquet file."""

import logging
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi

from regraft.base.errors import InputError, refusing
from regraft.config.data_schema import HUB
from regraft.config.datasets import DataSet
from regraft.formats.arrow import choose_split, datasets_library

log = logging.getLogger(__name__)


def download(data: DataSet, file: Path) -> str:
    """Write the set's split to `file`, and return the commit that was read."""
    name, datasets = str(data.path).removeprefix(HUB), datasets_library(data)
    # Otherwise the library would also contact a download counter and the hub's viewer.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = datasets.config.USE_PARQUET_EXPORT = False
    log.info("fetching %s", name)
    if Path(name).exists():
        raise InputError(f"{data.key}: the folder {Path(name).absolute()} would be taken for {name}. Move it away.")
    remedy = f"Check the name, {data.option('subset')}, {data.option('revision')} and the network."
    with refusing(f"{data.key}: the hub did not give {name}", remedy):
        info = HfApi().dataset_info(name, revision=data.revision)
        card = info.card_data.to_dict() if info.card_data else {}
        if outside := [pattern for pattern in _data_files(card) if _leaves_repository(pattern)]:
            raise InputError(f"{data.key}: {name} takes files from {outside[0]}. Download those yourself.")
        splits = datasets.load_dataset(name, data.subset, revision=info.sha)
        splits[choose_split(list(map(str, splits)), data)].to_parquet(str(file))
    return str(info.sha)


def _data_files(card: dict[str, Any]) -> list[str]:
    """Collect every text under the card's `configs` but the descriptions. `datasets` would open any address there."""
    to_visit, texts = [card.get("configs")], []
    for value in to_visit:
        if isinstance(value, dict):
            to_visit += [inner for key, inner in value.items() if key != "description"]
        elif isinstance(value, list):
            to_visit += value
        elif isinstance(value, str):
            texts.append(value)
    return texts


def _leaves_repository(pattern: str) -> bool:
    return "://" in pattern or "::" in pattern or pattern.startswith("/") or ".." in pattern.split("/")
