"""Turns a config into steps, and gives each step a folder named by all that its result depends on."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from regraft.compose import as_text
from regraft.digests import digest
from regraft.errors import InputError
from regraft.families import family_of
from regraft.job import STATS, is_finished
from regraft.locate import data_files, hub_config, model_files
from regraft.report import is_published
from regraft.schema import Config
from regraft.storage import FORMAT, write_text

VERSIONS = {
    "fetch": 1,
    "corpus": 1,
    "parent": 1,
    "vocab": 1,
    "remap": 1,
    "tokenize": 1,
    "train": 1,
    "evaluate": 1,
    "report": 1,
}
"""Raise a step's number when the same inputs come to give another output."""

QUIET_HYDRA = {
    "defaults": ["_self_", {"override hydra/job_logging": "none"}, {"override hydra/hydra_logging": "none"}],
    "hydra": {"run": {"dir": "."}, "output_subdir": None},
}
"""Without this, each job would make a timestamped folder and a log of Hydra's own."""


@dataclass(frozen=True)
class Step:
    """The settings and the inputs reach the step's function as arguments of the same names."""

    name: str
    settings: dict[str, Any]
    inputs: tuple["Step", ...] = ()
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    """The path and the digest of each of the user's files, by its role."""

    @cached_property
    def key(self) -> str:
        identity = {
            "step": [self.name, VERSIONS[self.name]],
            "settings": {name: _counted(value) for name, value in self.settings.items() if value not in (None, "")},
            "inputs": {step.name: step.key for step in self.inputs},
            "files": {role: file["sha256"] for role, file in self.files.items()},
        }
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def folder(self) -> Path:
        """Relative to the results folder."""
        return Path("steps", self.name, self.key)


def plan(cfg: Config, results: Path) -> dict[str, Step]:
    """An experiment's steps by name. Refuses all that can be known to fail without reading the data."""
    cfg = _without_unused(cfg)
    prefix = cfg.parent.prefix
    found = data_files(cfg.data)
    parent = _parent(cfg, results)
    fetch = () if cfg.data.train else (Step("fetch", {"cfg": cfg.fetch}),)
    corpus = Step("corpus", {"cfg": cfg.data}, fetch, _digested(found, results))
    vocab = Step("vocab", {"cfg": cfg.vocab, "prefix": prefix}, (corpus, parent))
    seed = cfg.seed if cfg.remap.init == "random" else None
    remap = Step("remap", {"cfg": cfg.remap, "prefix": prefix, "seed": seed}, (corpus, parent, vocab))
    tokenize = Step("tokenize", {"cfg": cfg.tokenize, "prefix": prefix}, (corpus, vocab))
    train = Step("train", {"cfg": cfg.train, "seed": cfg.seed}, (remap, tokenize))
    evaluate = Step("evaluate", {"cfg": cfg.evaluate, "language": cfg.data.target_lang}, (corpus, tokenize, train))
    steps = (*fetch, corpus, parent, vocab, remap, tokenize, train, evaluate)
    report = Step("report", {"name": cfg.name}, steps)
    return {step.name: step for step in (*steps, report)}


def pending(steps: dict[str, Step], results: Path) -> list[Step]:
    """The steps that have to run, in order."""
    if is_published(results / steps["report"].folder):
        return []
    return [step for step in steps.values() if step.name == "report" or not is_finished(results / step.folder)]


def prepare(cfg: Config, steps: dict[str, Step], results: Path) -> Path:
    """Write each step's frozen config, and return the file that Snakemake must make, relative to `results`."""
    for step in steps.values():
        _freeze(step, results)
    report = steps["report"].folder
    write_text(results / report / "experiment.yaml", OmegaConf.to_yaml(as_text(asdict(cfg))))
    # Snakemake knows only a step's main outputs. This is how it learns that another one has been deleted.
    for step in pending(steps, results):
        (results / step.folder / STATS).unlink(missing_ok=True)
    return report / STATS


def upstream_key(key: str, upstream: str) -> str | None:
    """For the Snakefile, which works in the results folder: the key of one of a step's inputs."""
    [frozen] = Path("steps").glob(f"*/{key}/config.yaml")
    found: str | None = yaml.safe_load(frozen.read_bytes())["inputs"].get(upstream)
    return found


def _without_unused(cfg: Config) -> Config:
    """Blank each setting that another one overrules, so that changing it reruns nothing."""
    data, keep = cfg.data, cfg.vocab.mode == "keep"
    return replace(
        cfg,
        data=replace(
            data,
            dev_size=None if data.dev else data.dev_size,
            test_size=None if data.test else data.test_size,
            split_seed=0 if data.dev and data.test else data.split_seed,
            keep_overlap=data.keep_overlap and bool(data.dev or data.test),
        ),
        vocab=replace(cfg.vocab, size=0) if keep else cfg.vocab,
        remap=replace(cfg.remap, init="mean") if keep else cfg.remap,
        train=cfg.train if cfg.train.max_steps is None else replace(cfg.train, epochs=0.0),
        evaluate=replace(cfg.evaluate, length_penalty=1.0) if cfg.evaluate.beam == 1 else cfg.evaluate,
    )


def _parent(cfg: Config, results: Path) -> Step:
    model, revision = cfg.parent.model, cfg.parent.revision
    if files := model_files(model):
        family = family_of(files["config.json"].parent)
        step = Step("parent", {}, files=_digested(files, results))
    else:
        step = Step("parent", {"hub": model, "revision": revision})
        fetched = results / step.folder
        family = family_of(fetched / "model" if is_finished(fetched) else hub_config(model, revision), model)
    if cfg.train.precision == "fp16" and family.overflows_in_fp16:
        raise InputError(f"train.precision=fp16: {family.name} overflow in fp16. Use auto, bf16 or fp32.")
    return step


def _digested(files: dict[str, Path], results: Path) -> dict[str, dict[str, str]]:
    return {role: {"path": str(path), "sha256": digest(path, results)} for role, path in files.items()}


def _counted(value: Any) -> Any:
    if not is_dataclass(value):
        return value
    return {
        entry.name: getattr(value, entry.name)
        for entry in fields(value)
        if entry.metadata["counts"] and getattr(value, entry.name) != entry.default
    }


def _freeze(step: Step, results: Path) -> None:
    frozen = {
        "format": FORMAT,
        "step": step.name,
        "key": step.key,
        "settings": {name: vars(value) if is_dataclass(value) else value for name, value in step.settings.items()},
        "inputs": {upstream.name: upstream.key for upstream in step.inputs},
        "files": step.files,
    }
    path, text = results / step.folder / "config.yaml", OmegaConf.to_yaml(as_text(frozen) | QUIET_HYDRA)
    if not path.exists() or path.read_bytes() != text.encode():
        write_text(path, text)
