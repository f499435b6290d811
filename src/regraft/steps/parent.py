"""The `parent` step: a copy of the parent that later steps can trust, in safetensors and fp32."""

import logging
from pathlib import Path

import yaml
from huggingface_hub import metadata_load

from regraft.base.records import Record
from regraft.base.step_folder import STATS
from regraft.config.schema import NetworkConfig
from regraft.corpus.fingerprints import gather
from regraft.models.io import load_model, loading, save_model
from regraft.models.scratch import write_shape
from regraft.parents.files import SNAPSHOT, hub_snapshot, model_files
from regraft.reports.experiments import METRICS
from regraft.vocabulary.hf_tokenizer import copy_tokenizer, read_vocabulary

log = logging.getLogger(__name__)


def make_parent(
    folder: Path,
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
        return _origin(STATS.read(parent)) | {
            "weights": copy_model(train / "model", out / "model", "the parent experiment")
        }
    source = files["config.json"].parent if files else _snapshot(str(hub), revision, folder)
    model_files(str(source))
    name = hub or str(source)
    weights = copy_model(source, out / "model", name)
    log.info("%s has %s weights", name, f"{weights:,}")
    if (source.parent / METRICS).exists() and source.parents[1].name == "experiments":
        gather([source.parent], out)
        return _origin(METRICS.read(source.parent)["parent"]) | {"experiment": source.parent.name, "weights": weights}
    return {"model": name, "revision": source.name if hub else None, "licence": _licence(source), "weights": weights}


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


def _snapshot(name: str, revision: str | None, folder: Path) -> Path:
    """On a cluster, the head has downloaded it."""
    if (folder / SNAPSHOT).exists() and (fetched := Path((folder / SNAPSHOT).read_text())).is_dir():
        return fetched
    log.info("fetching %s", name)
    return hub_snapshot(name, revision)


def _origin(stats: Record) -> Record:
    """A child of a child still owes its first parent's licence."""
    return {key: stats[key] for key in ("model", "revision", "licence")}


def _licence(folder: Path) -> str | None:
    """As the model card states it. A card that is missing or broken states none."""
    try:
        licence = (metadata_load(folder / "README.md") or {}).get("license")
    except (OSError, ValueError, yaml.YAMLError):
        return None
    return str(licence) if licence else None
