"""Joins several experiments in one launch, and divides the machine among them."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import psutil

from regraft.base import visible_gpus
from regraft.base.errors import InputError
from regraft.config.shared_schema import RunConfig
from regraft.planning.graph import Step, with_inputs
from regraft.reports.experiments import finished_folders
from regraft.workflow.catalog import REPORT
from regraft.workflow.frozen import LAUNCHED
from regraft.workflow.launch import Job, Launch
from regraft.workflow.plan import plan

BYTES_PER_PARAMETER, OVERHEAD_BYTES = 24, 2 * 2**30
"""The memory of a training on a CPU, with room to spare."""


def plan_all(configs: Sequence[RunConfig], results: Path, config_dir: Path | None = None) -> Launch:
    _check_results_folder(results)
    reports = []
    for cfg in configs:
        try:
            reports.append(plan(cfg, results, config_dir)["report"])
        except InputError as error:
            raise InputError(f"{cfg.name}: {error}" if len(configs) > 1 else str(error)) from None
    return launch_for(reports)


def launch_for(reports: Sequence[Step]) -> Launch:
    """Make a job of each step that these report steps need."""
    steps = with_inputs(*reports)
    names = Counter(step.settings["name"] for step in steps if step.name == REPORT.name)
    for name in (name for name, count in names.items() if count > 1):
        raise InputError(f"Two different experiments of this run are named {name}. Give one another name.")

    jobs = [Job.of(step) for step in steps]
    counts, owners = Counter(step.name for step in steps), _sole_owners(reports)
    at_once = min(
        len(reports), *(_room_for(step, job) for step, job in zip(steps, jobs, strict=True) if step.kind.trains)
    )
    for step, job in zip(steps, jobs, strict=True):
        job.at_once = min(at_once, counts[step.name])
        job.label = ", ".join(filter(None, [owners.get(step.key), step.baseline and f"{step.baseline} baseline"]))
    return Launch({job.folder: job for job in jobs}, [str(report.folder) for report in reports])


def _check_results_folder(results: Path) -> None:
    """Each run rewrites the overview's files. In a folder that regraft has never used, such files are the user's."""
    overview = [results / f"report.{suffix}" for suffix in ("html", "csv", "md", "tex")]
    if not (results / LAUNCHED).exists() and not finished_folders(results):
        for path in filter(Path.exists, overview):
            raise InputError(f"A run would overwrite {path}. Move it away, or choose another results folder.")


def _sole_owners(reports: Sequence[Step]) -> dict[str, str]:
    """In a sweep, name the experiment of each step that only one point needs. The result is by the step's key."""
    users = Counter(step.key for report in reports for step in with_inputs(report))
    owners: dict[str, str] = {}
    # A parent experiment's report comes before its child's, and so names its steps.
    for report in (step for step in with_inputs(*reports) if step.name == REPORT.name):
        for step in with_inputs(report):
            owners.setdefault(step.key, report.settings["name"])
    return {key: name for key, name in owners.items() if users[key] == 1 and len(reports) > 1}


def _room_for(training: Step, job: Job) -> int:
    """Return how many such trainings fit on this machine."""
    if gpus := visible_gpus.count():
        # A training on several nodes claims no GPUs, and takes the first ones of each node.
        return max(1, gpus // job.devices) if job.nodes == 1 else 1
    by_memory = psutil.virtual_memory().total // (BYTES_PER_PARAMETER * training.parameter_count + OVERHEAD_BYTES)
    return max(1, min(len(os.sched_getaffinity(0)), int(by_memory)) // job.devices)
