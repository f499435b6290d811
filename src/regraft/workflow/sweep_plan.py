"""Lays several experiments into one graph, and shares the machine out among them."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import psutil

from regraft.base.errors import InputError
from regraft.config.schema import Config
from regraft.workflow.graph import Step, prepare, with_inputs
from regraft.workflow.plan import plan

BYTES_PER_WEIGHT, BYTES_BESIDE = 24, 2 * 2**30
"""Of a training on a CPU, with room to spare."""


def plan_all(configs: Sequence[Config], results: Path, config_dir: Path | None = None) -> list[Step]:
    """The report step of each experiment."""
    reports = []
    for cfg in configs:
        try:
            reports.append(plan(cfg, results, config_dir)["report"])
        except InputError as error:
            raise InputError(f"{cfg.name}: {error}" if len(configs) > 1 else str(error)) from None
    names = Counter(step.experiment.name for step in with_inputs(*reports) if step.experiment)
    for name in (name for name, count in names.items() if count > 1):
        raise InputError(f"Two different experiments of this run are named {name}. Give one another name.")
    return reports


def prepare_all(reports: Sequence[Step], results: Path) -> list[Path]:
    """The files that Snakemake must make. A step that only one point needs speaks under that point's name."""
    steps = with_inputs(*reports)
    users = Counter(step.key for report in reports for step in with_inputs(report))
    kinds, trainings = Counter(step.name for step in steps), [step for step in steps if step.name == "train"]
    at_once = min(len(reports), *map(_room_for, trainings))
    targets = []
    for report in reports:
        # A parent experiment's report comes after its child's, and so names its own steps.
        experiments = [step for step in with_inputs(report) if step.experiment]
        named = {step.key: own.settings["name"] for own in experiments for step in with_inputs(own)}
        labels = {key: name for key, name in named.items() if users[key] == 1 < len(reports)}
        targets.append(prepare(report, results, labels, {name: min(at_once, count) for name, count in kinds.items()}))
    return targets


def _room_for(training: Step) -> int:
    """How many like it the machine takes at once."""
    devices, visible = (training.ranks or {})["devices"], os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = len(list(Path("/dev").glob("nvidia[0-9]*")))
    if gpus := gpus if visible is None else min(gpus, len(visible.split(",")) * (visible not in ("", "-1"))):
        return max(1, gpus // devices)
    by_memory = psutil.virtual_memory().total // (BYTES_PER_WEIGHT * training.weights + BYTES_BESIDE)
    return max(1, min(len(os.sched_getaffinity(0)), int(by_memory)) // devices)
