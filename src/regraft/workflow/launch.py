"""A launch: the jobs of one command. They are plain data, so that a cluster node reads its job and plans nothing."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

from filelock import FileLock

from regraft.base.digests import InputFile, remember
from regraft.base.records import Record, RecordFile
from regraft.base.step_folder import FAILED, is_finished
from regraft.base.storage import is_locked, remove
from regraft.config.saving import plain
from regraft.planning.graph import Step
from regraft.reports.experiments import is_published
from regraft.workflow import frozen

LAUNCHES = ".launches"
"""The folder that has a file for each launch, and a lock that the launch holds while it lives."""
LAUNCH_VARIABLE = "REGRAFT_LAUNCH"
"""The environment variable that tells a job the id of its launch."""


def _without_functions(launch: Record) -> Record:
    """Format 1 may name a job's function. Such a launch is only read by `free`, while an older regraft runs it."""
    for job in launch["jobs"].values():
        job.pop("function", None)
    return launch


LAUNCH: RecordFile[Record] = RecordFile("ID.json", format=2, upgrades={1: _without_functions})


@dataclass(kw_only=True)
class Job:
    """A step, with where and how this launch runs it. Folders are relative to the results folder."""

    step: str
    key: str
    folder: str
    settings: Record
    hashed_settings: Record
    inputs: dict[str, str]
    """The folder of each input, by role."""
    files: dict[str, InputFile]
    script: str = ""
    """The name of its file in `workflow/scripts`."""
    uses_gpus: bool = False
    devices: int = 1
    nodes: int = 1
    slurm: Record = field(default_factory=dict)
    config: Record | None = None
    """The experiment's whole config, which a report publishes."""
    label: str = ""
    """Stands before the job's messages, to tell it from others of its step."""
    is_quiet: bool = False
    """It only prepares a baseline, and its advice would be mistaken for advice about the child."""
    at_once: int = 1
    """How many jobs of this step share the machine's cores."""
    parameter_count: int = 0
    """The estimated size of the model that it trains."""
    is_stored: bool = False
    """An earlier launch finished it, and this one has only its folder."""

    @classmethod
    def of(cls, step: Step) -> Self:
        job = cls(
            step=step.name,
            key=step.key,
            folder=str(step.folder),
            settings=plain(step.settings),
            hashed_settings=step.hashed_settings,
            inputs={role: str(upstream.folder) for role, upstream in step.inputs.items()},
            files=dict(step.files),
            script=step.kind.script,
            is_quiet=bool(step.baseline) and step.name != "evaluate",
            uses_gpus=step.kind.uses_gpus,
            parameter_count=step.parameter_count,
            is_stored=step.cfg is None,
        )
        if step.cfg:
            job.slurm, job.config = plain(step.cfg.slurm), plain(step.cfg) if step.name == "report" else None
            if step.kind.uses_ranks:
                job.devices, job.nodes = step.cfg.train.devices, step.cfg.train.nodes
        return job

    def is_done(self, results: Path) -> bool:
        return is_published(results / self.folder, results) if self.config else is_finished(results / self.folder)

    def freeze(self, results: Path) -> None:
        """Store what the key was made from in the step's folder."""
        files = {role: {"path": file["path"], "sha256": file["sha256"]} for role, file in self.files.items()}
        frozen.write_step(
            results / self.folder,
            {
                "step": self.step,
                "key": self.key,
                "settings": self.hashed_settings,
                "inputs": self.inputs,
                "files": files,
            },
        )


@dataclass
class Launch:
    jobs: dict[str, Job]
    """By folder, each after its inputs."""
    targets: list[str]
    """The folders of the report steps that the command asks for."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    forced: list[str] = field(default_factory=list)
    """The folders of the steps that the user wants done again."""

    @classmethod
    def read(cls, folder: Path, launch_id: str) -> Self:
        record = LAUNCH.named(f"{launch_id}.json").read(folder)
        jobs = {name: Job(**job) for name, job in record.pop("jobs").items()}
        return cls(jobs, **record)

    def write(self, folder: Path) -> None:
        LAUNCH.named(f"{self.id}.json").write(folder, asdict(self))

    @property
    def reports(self) -> dict[str, Job]:
        """The report job of each experiment by its name, parent experiments included."""
        return {job.settings["name"]: job for job in self.jobs.values() if job.config}

    def pending(self, results: Path, targets: Iterable[str] | None = None) -> list[Job]:
        """Return the jobs that have to run for the targets, in order."""
        needed, missing = set(self.targets if targets is None else targets), []
        for job in reversed(self.jobs.values()):
            if job.folder in needed and not job.is_done(results):
                missing.append(job)
                needed.update(job.inputs.values())
        return missing[::-1]

    def downstream(self, folders: Iterable[str]) -> set[str]:
        """Return these steps' folders, and those of all the steps that read them, directly or not."""
        reached = set(folders)
        for job in self.jobs.values():
            if not reached.isdisjoint(job.inputs.values()):
                reached.add(job.folder)
        return reached

    def forcing(self, folders: Iterable[str]) -> Self:
        return replace(self, forced=[folder for folder in folders if not self.jobs[folder].is_stored])

    @contextmanager
    def live(self, results: Path, outlived_by_jobs: bool = False) -> Iterator[None]:
        """Record the launch in the results folder, and keep `free` off its steps. A dry run never gets here."""
        folder = results / LAUNCHES
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{self.id}.lock"):
            with no_new_launches(results):
                self.write(folder)
                self._record_steps(results)
            try:
                yield
            finally:
                if not outlived_by_jobs:
                    _forget(folder, self.id)

    def _record_steps(self, results: Path) -> None:
        for job in self.jobs.values():
            remember(job.files.values(), results)
            if not job.is_stored:
                job.freeze(results)
        for job in self.pending(results):
            (results / job.folder / FAILED).unlink(missing_ok=True)
        for name, report in self.reports.items():
            frozen.write_experiment(results, name, report.key, report.config or {})


def launch_of_job(results: Path) -> Launch:
    """Return the launch that started this process."""
    return Launch.read(results / LAUNCHES, os.environ[LAUNCH_VARIABLE])


def live_launches(results: Path) -> list[Launch]:
    launches = []
    for lock in filter(is_locked, (results / LAUNCHES).glob("[!.]*.lock")):
        with suppress(FileNotFoundError):  # it is just starting or ending
            launches.append(Launch.read(lock.parent, lock.stem))
    return launches


def forget_dead_launches(results: Path) -> None:
    """Delete the files that killed launches have left."""
    for path in (results / LAUNCHES).glob("[!.]*.json"):
        if not is_locked(path.with_suffix(".lock")):
            _forget(path.parent, path.stem)


def no_new_launches(results: Path) -> FileLock:
    """While this lock is held, no launch can record its steps."""
    return FileLock(results / LAUNCHES / ".lock")


def _forget(folder: Path, launch_id: str) -> None:
    for suffix in ("json", "lock"):
        remove(folder / f"{launch_id}.{suffix}")
