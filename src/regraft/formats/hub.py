"""Downloads a data set from the Hugging Face hub, as one Parquet file."""

import logging
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi

from regraft.base.errors import InputError, gist
from regraft.config.data_schema import HUB
from regraft.config.datasets import DataSet
from regraft.formats.arrow import choose_split, datasets_library

log = logging.getLogger(__name__)


def download(data: DataSet, file: Path) -> str:
    """Returns the commit that was read."""
    name, datasets = str(data.path).removeprefix(HUB), datasets_library(data)
    # Else it would also call on a download counter and on the hub's viewer.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = datasets.config.USE_PARQUET_EXPORT = False
    log.info("fetching %s", name)
    if Path(name).exists():
        raise InputError(f"{data.key}: the folder {Path(name).absolute()} would be taken for {name}. Move it away.")
    try:
        info = HfApi().dataset_info(name, revision=data.revision)
        if outside := [
            text for text in _data_files(info.card_data.to_dict() if info.card_data else {}) if _leads_out(text)
        ]:
            raise InputError(f"{data.key}: {name} takes files from {outside[0]}. Download those yourself.")
        splits = datasets.load_dataset(name, data.subset, revision=info.sha)
        splits[choose_split(list(map(str, splits)), data)].to_parquet(str(file))
    except InputError:
        raise
    except Exception as error:  # the hub, its HTTP library and `datasets` share no other base
        raise InputError(
            f"{data.key}: the hub did not give {name} ({gist(error)}). "
            f"Check the name, {data.option('subset')}, {data.option('revision')} and the network."
        ) from None
    return str(info.sha)


def _data_files(card: dict[str, Any]) -> list[str]:
    """Every text under the card's `configs` but their descriptions. `datasets` would open any address there."""
    values, texts = [card.get("configs")], []
    for value in values:
        if isinstance(value, dict):
            values += [inner for key, inner in value.items() if key != "description"]
        elif isinstance(value, list):
            values += value
        elif isinstance(value, str):
            texts.append(value)
    return texts


def _leads_out(pattern: str) -> bool:
    return "://" in pattern or "::" in pattern or pattern.startswith("/") or ".." in pattern.split("/")
