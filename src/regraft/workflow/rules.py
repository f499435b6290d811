"""The parts of the rules in `workflow/rules` that depend on the plan: paths with keys, threads and resources."""

import os
import shlex
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.ioflags import update

from regraft.base.step_folder import STATS
from regraft.workflow import slurm
from regraft.workflow.call import SCRIPTS
from regraft.workflow.conda import write_environment
from regraft.workflow.launch import Job
from regraft.workflow.named_paths import named_paths
from regraft.workflow.session import Session

Wildcards = Any
CONDA_FOLDER = Path(".snakemake", "regraft")
KEY_WILDCARD = "{key,[0-9a-f]{16}}"


class RuleParts(Session):
    def __init__(self, workflow: Any, config: Mapping[str, Any], checkpoints: Any) -> None:
        super().__init__(workflow, config)
        self._checkpoints = checkpoints
        self.conda_environment = str(write_environment(CONDA_FOLDER.absolute())) if self.workflow.uses_conda else None
        self.slurm_resources = {
            name: self.workflow.resource(name, partial(self._slurm_resource, name)) for name in slurm.RESOURCES
        }
        """The job's partition, account, GPUs and nodes, as its experiment sets them."""

    def path(self, *parts: str | os.PathLike[str]) -> str:
        """Return a path in the results folder."""
        return str(Path(self.declared_results, *parts))

    def log(self, pattern: str) -> str:
        """Return the path of a step's file, given as `RULE/{key}/FILE`."""
        return self.path("steps", pattern.replace("{key}", KEY_WILDCARD))

    def output(self, pattern: str) -> Any:
        """As `log`. The flag `update` keeps Snakemake from deleting what a second launch has just finished."""
        return update(self.log(pattern))

    def input(self, *roles: str) -> Callable[[Wildcards], list[Any]]:
        """The job's inputs of these roles, as far as it has them."""
        return lambda wildcards: [file for role, file in self.all_inputs(wildcards).items() if role in roles]

    def all_inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        """By role, the `stats.json` of each step that the job reads. A step writes that file last."""
        self._wait_for_data()
        job = self._job(wildcards)
        return {role: self._stats_of(folder, reader=job) for role, folder in job.inputs.items()}

    def all_cores(self, on_cluster: int) -> Callable[[Wildcards], int]:
        """The threads of a job that uses the whole machine, or its share of it in a sweep."""
        return lambda wildcards: (
            on_cluster if self.workflow.uses_cluster else max(1, self.workflow.cores // self._job(wildcards).at_once)
        )

    def all_but_one_core(self, on_cluster: int) -> Callable[[Wildcards], int]:
        """The threads of a job that a job of one core may run beside."""
        every = self.all_cores(on_cluster)
        return lambda wildcards: on_cluster if self.workflow.uses_cluster else max(1, every(wildcards) - 1)

    def one_core(self, on_cluster: int) -> Callable[[Wildcards], int]:
        """The threads of a job that others may run beside."""
        return lambda wildcards: on_cluster if self.workflow.uses_cluster else 1

    @property
    def evaluation_priority(self) -> Callable[[Wildcards], int]:
        """The child's goes before export, which would leave a core idle. A baseline's must not delay the training."""
        return lambda wildcards: 1 if "train" in self._job(wildcards).inputs else -1

    def script(self, name: str) -> Callable[..., str]:
        """The command that runs a script of `workflow/scripts` on the job."""
        return lambda wildcards, output: self._command(name, wildcards, output)

    @property
    def planned_script(self) -> Callable[..., str]:
        """The same for a rule whose script the plan chooses."""
        return lambda wildcards, output: self._command(self._job(wildcards).script, wildcards, output)

    def reports(self, wildcards: Wildcards) -> list[str]:
        """The last file of each experiment that the config asks for."""
        self._wait_for_data()
        return [self.path(folder, STATS) for folder in self.launch.targets]

    def report_of(self, wildcards: Wildcards) -> list[Any]:
        """The last file of the experiment `wildcards.name`. One that an earlier command finished needs nothing."""
        names = [str(cfg.name) for cfg in self.configs]
        if wildcards.name not in names and (self.results / "experiments" / wildcards.name).is_dir():
            return []
        self._wait_for_data()
        if not (report := self.launch.reports.get(wildcards.name)):
            sys.exit(f"regraft: error: no experiment is named {wildcards.name}. The config gives {', '.join(names)}.")
        return [self._stats_of(report.folder, reader=report)]

    def made_data(self, wildcards: Wildcards = None) -> list[str]:
        """The files that the config names and that other rules of the workflow make."""
        paths = (path for cfg in self.configs for path in named_paths(cfg, self.workflow.has_rule_for))
        return list(dict.fromkeys(paths))

    def _stats_of(self, folder: str, reader: Job) -> Any:
        """Only keys say what is stale. Snakemake neither compares the time of an `ancient` file, nor reruns for it."""
        return self.path(folder, STATS) if reader.folder in self.due else ancient(self.path(folder, STATS))

    def _command(self, script: str, wildcards: Wildcards, output: Any) -> str:
        """Snakemake reruns nothing for a change in a parameter that is computed from `output`."""
        python = "python" if self.conda_environment else sys.executable
        environment = f"PYTHONPATH={CONDA_FOLDER} " if self.conda_environment else ""
        folder = Path(output.stats).parent
        client = ["-m", "regraft.workflow.warm.client"] if self._job(wildcards).folder in self.warm else []
        # With `exec`, signals reach the step itself.
        return environment + shlex.join(["exec", python, "-P", *client, str(SCRIPTS / script), "--job", str(folder)])

    def _wait_for_data(self) -> None:
        """Keys hold the digests of the data, so data that rules make must be there before any step is planned."""
        is_planning = self.workflow.is_main_process and "launch" not in vars(self)
        if not self.is_whole_workflow and is_planning and self.made_data():
            self._checkpoints.data.get()

    @cached_property
    def _jobs_by_key(self) -> dict[str, Job]:
        return {job.key: job for job in self.launch.jobs.values()}

    def _job(self, wildcards: Wildcards) -> Job:
        if not (job := self._jobs_by_key.get(wildcards.key)):
            sys.exit(f"regraft: error: no step of the experiments that the config gives has the key {wildcards.key}.")
        return job

    def _slurm_resource(self, name: str, wildcards: Wildcards, site_default: Callable[[], Any]) -> Any:
        """A rule's resource hides the site's `default-resources`, so this one falls back on them."""
        wanted = slurm.resources(self._job(wildcards)).get(name)
        if wanted and name == "slurm_extra":
            return " ".join(part.strip("'\"") for part in (site_default(), wanted) if part)
        return site_default() if wanted is None else wanted
