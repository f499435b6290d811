"""The `parent` step: a copy of the parent that later steps can trust, in safetensors and fp32."""

import logging
from fnmatch import filter as matching
from pathlib import Path

import yaml
from huggingface_hub import metadata_load, snapshot_download
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from regraft.fingerprints import gather
from regraft.job import STATS
from regraft.locate import SIDE_FILES, WEIGHTS, hub_errors, model_files
from regraft.models import load_model, loading, save_model
from regraft.network import write_shape
from regraft.report import METRICS
from regraft.schema import NetworkConfig
from regraft.storage import Record, files_in, read_record
from regraft.tokenizer import copy_tokenizer, read_vocabulary

log = logging.getLogger(__name__)


def make_parent(
    out: Path,
    hub: str | None = None,
    revision: str | None = None,
    files: dict[str, Path] | None = None,
    network: NetworkConfig | None = None,
    train: Path | None = None,
    parent: Path | None = None,
    corpus: Path | None = None,
) -> Record:
    """From the `hub`, the `files` of a folder, a new `network`, or the steps of another experiment."""
    if network:
        write_shape(network, out / "model")
        return {"model": None, "revision": None, "licence": None}
    if train and parent and corpus:
        gather([parent, corpus], out)
        return _origin(read_record(parent / STATS)) | {
            "weights": copy_model(train / "model", out / "model", "the parent experiment")
        }
    folder = (files or model_files(str(_download(str(hub), revision))))["config.json"].parent
    name = hub or str(folder)
    weights = copy_model(folder, out / "model", name)
    log.info("%s has %s weights", name, f"{weights:,}")
    if (metrics := folder.parent / METRICS).exists() and folder.parents[1].name == "experiments":
        gather([folder.parent], out)
        return _origin(read_record(metrics)["parent"]) | {"experiment": folder.parent.name, "weights": weights}
    return {"model": name, "revision": folder.name if hub else None, "licence": _licence(folder), "weights": weights}


def copy_model(folder: Path, copy: Path, name: str) -> int:
    """Check that the weights, the config and the tokenizer fit each other, and return the number of weights."""
    with loading(name):
        model = load_model(folder)
        # The parent's decoding habits are not the child's, and need not even be valid.
        model.generation_config = type(model.generation_config)()
        save_model(model, copy)
        copy_tokenizer(folder, copy)
        read_vocabulary(copy, name)
    return int(model.num_parameters())


def _origin(stats: Record) -> Record:
    """A child of a child still owes its first parent's licence."""
    return {key: stats[key] for key in ("model", "revision", "licence")}


def _download(name: str, revision: str | None) -> Path:
    """The snapshot's folder in the hub's cache, which is named after its commit."""
    log.info("fetching %s", name)
    disable_progress_bars()
    with hub_errors(name):
        for weights in WEIGHTS:
            folder = Path(
                snapshot_download(name, revision=revision, allow_patterns=[*SIDE_FILES, "README.md", weights])
            )
            if matching(files_in(folder), weights):
                break
    return folder


def _licence(folder: Path) -> str | None:
    """As the model card states it. A card that is missing or broken states none."""
    try:
        licence = (metadata_load(folder / "README.md") or {}).get("license")
    except (OSError, ValueError, yaml.YAMLError):
        return None
    return str(licence) if licence else None
