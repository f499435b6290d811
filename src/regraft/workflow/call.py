"""What a script in `workflow/scripts` gets to call its step's function with."""

import gc
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from regraft import PIPELINE
from regraft.base.records import Record
from regraft.workflow.launch import Job
from regraft.workflow.provenance import provenance

SCRIPTS = PIPELINE / "workflow" / "scripts"
Stats = Mapping[str, object]


@dataclass(frozen=True)
class Call:
    job: Job
    results: Path
    out: Path
    """The draft folder, whose files become the step's outputs once all are written."""

    @property
    def settings(self) -> Record:
        """As the step's declaration has taken them from the config. A section of the config is a dict."""
        return self.job.settings

    @property
    def inputs(self) -> dict[str, Path]:
        """The folders of the steps that it reads, by role."""
        return {role: self.results / folder for role, folder in self.job.inputs.items()}

    def inputs_except(self, *roles: str) -> dict[str, Path]:
        return {role: folder for role, folder in self.inputs.items() if role not in roles}

    @property
    def files(self) -> dict[str, Path]:
        """The user's files, by role."""
        return {role: Path(file["path"]) for role, file in self.job.files.items()}

    @property
    def folder(self) -> Path:
        """The step's own folder, for what has to outlive an attempt, such as checkpoints."""
        return self.results / self.job.folder

    @property
    def config(self) -> Record:
        """The experiment's whole config, which only a report has."""
        return self.job.config or {}


Run = Callable[[Call], Stats]
"""The function `run` of a script."""


def run_script(call: Call) -> Stats:
    """Call the job's script from a process that was not started with it, such as a rank."""
    run: Run = runpy.run_path(str(SCRIPTS / call.job.script))["run"]
    return run(call)


def call(run: Run, job: Job, results: Path, out: Path) -> Record:
    """Return the step's statistics, with what it ran on."""
    stats = run(Call(job, results, out))
    digests = {role: {"file": Path(file["path"]).name, "sha256": file["sha256"]} for role, file in job.files.items()}
    return {**stats, "provenance": provenance() | {"inputs": digests}}


@contextmanager
def quick_import() -> Iterator[None]:
    """Import without the garbage collector, whose search among torch's objects would add a second to every step.

    A script imports its step only inside `run`, because torch must be loaded after the job has claimed its GPUs.
    """
    module_count = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > module_count:
            gc.freeze()
        gc.enable()
