"""The `parent` step: a copy of the parent that later steps can trust, in safetensors."""

import filecmp
import logging
from contextlib import suppress
from pathlib import Path

import yaml
from huggingface_hub import metadata_load

from regraft.base.step_folder import read_stats
from regraft.config.schema import NetworkConfig
from regraft.corpus.fingerprints import merge_trained_on
from regraft.models.io import WEIGHTS_FILE, contradicts_tying, explain_load_errors, load_model, save_model
from regraft.models.scratch import write_shape
from regraft.parents.ct2_package import CT2Package
from regraft.parents.files import SNAPSHOT, hub_snapshot, model_files
from regraft.parents.model_folder import ModelFolder
from regraft.realtext.about import ABOUT, About
from regraft.reports.about import corpus_directions, taught_kinds
from regraft.reports.experiments import METRICS
from regraft.reports.records import ParentStats
from regraft.steps.import_ct2 import import_model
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
    tokenize: Path | None = None,
    translates: bool = False,
    other_steps: dict[str, Path] | None = None,
) -> ParentStats:
    """Store the parent in `out/model`.

    It comes from one of four places: the `hub`, the `files` of a transformers or CTranslate2 model, the shape of a new
    `network`, or the `train`, `parent`, `corpus` and `tokenize` steps of another experiment. That experiment has also
    learnt from the sentences of the `other_steps`. Every model keeps the record of what it was taught. One that
    `translates` for the child, as a teacher or a reverse model, keeps that of its directions and their tags too.
    """
    if network:
        write_shape(network, out / "model")
        return {"model": None, "revision": None, "licence": None}
    if train and parent and corpus:
        merge_trained_on([parent, corpus, *(other_steps or {}).values()], out)
        parameter_count = copy_model(train / "model", out / "model", "the parent experiment")
        _share_weights(train, out)
        taught = taught_kinds(tokenize, train) if tokenize else []
        ABOUT.write(out / "model", {"directions": corpus_directions(corpus) if translates else [], "taught": taught})
        return {**_first_ancestor(read_stats(parent, ParentStats)), "weights": parameter_count}

    if files and (package := CT2Package.of_files(files)):
        weights = import_model(package, out / "model")
        return {"model": str(package.path), "revision": None, "licence": None, "weights": weights}

    source = files["config.json"].parent if files else _snapshot(str(hub), revision, folder)
    model_files(str(source))  # refuses a folder that lacks a part
    name = hub or str(source)
    parameter_count = copy_model(source, out / "model", name)
    log.info("%s has %s weights", name, f"{parameter_count:,}")
    model = ModelFolder(source)
    skills: About = {"directions": [], "taught": model.about["taught"]}
    if limits := model.about.get("confidence"):
        skills["confidence"] = limits
    ABOUT.write(out / "model", model.about if translates else skills)
    experiment = model.experiment
    merge_trained_on([experiment], out)
    if (experiment / METRICS).exists() and experiment.parent.name == "experiments":
        metrics = METRICS.read(experiment)
        _share_weights(experiment.parents[1] / "steps" / "train" / metrics["steps"]["train"], out)
        return {**_first_ancestor(metrics["parent"]), "experiment": experiment.name, "weights": parameter_count}
    commit = source.name if hub else None
    return {"model": name, "revision": commit, "licence": _licence(source), "weights": parameter_count}


def copy_model(folder: Path, copy: Path, name: str) -> int:
    """Copy a model whose weights, config and tokenizer fit each other, and return its number of parameters."""
    with explain_load_errors(name):
        model = load_model(folder, keeps_bf16=True)
        if contradicts_tying(model):
            log.warning(
                "%s stores an lm_head.weight unlike the embeddings that it is tied to. It is kept, because it may have "
                "been trained. If it is stale, delete it from the weights.",
                name,
            )
        # The parent's decoding habits are not the child's, and need not even be valid.
        model.generation_config = type(model.generation_config)()
        save_model(model, copy)
        copy_tokenizer(folder, copy)
        read_vocabulary(copy, name)
    return int(model.num_parameters())


def _share_weights(train: Path, out: Path) -> None:
    """Replace the copied weights by a hard link to those of the `train` step, if the two files have the same bytes.

    Only a step's file is safe to share, because nothing rewrites it. A user may overwrite any other in place.
    """
    trained, copy = train / "model" / WEIGHTS_FILE, out / "model" / WEIGHTS_FILE
    link = copy.with_suffix(".link")
    with suppress(OSError):  # the step was deleted, is on another file system, or on one without hard links
        if filecmp.cmp(trained, copy, shallow=False):
            link.hardlink_to(trained)
            link.replace(copy)
    link.unlink(missing_ok=True)


def _snapshot(name: str, revision: str | None, folder: Path) -> Path:
    """Return the folder of a model from the hub. Download it, unless a cluster's head node already has."""
    if (folder / SNAPSHOT).exists() and (fetched := Path((folder / SNAPSHOT).read_text())).is_dir():
        return fetched
    log.info("fetching %s", name)
    return hub_snapshot(name, revision)


def _first_ancestor(stats: ParentStats) -> ParentStats:
    """Keep what a parent's statistics say of the first ancestor, whose licence binds all its descendants."""
    return {"model": stats["model"], "revision": stats["revision"], "licence": stats["licence"]}


def _licence(folder: Path) -> str | None:
    """Return the licence that the model card states, or None if the card is missing or broken."""
    try:
        licence = (metadata_load(folder / "README.md") or {}).get("license")
    except (OSError, ValueError, yaml.YAMLError):
        return None
    return str(licence) if licence else None
