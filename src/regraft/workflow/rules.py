"""The parts of the Snakefile's rules, made from each step's declaration and from the launch."""

import os
import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.ioflags import update
from snakemake.settings.types import DeploymentMethod

from regraft import PIPELINE
from regraft.base.step_folder import ATTEMPT_LOG, STATS
from regraft.config.datasets import monolingual_texts, sets_of
from regraft.frames.specifiers import table_path
from regraft.workflow import slurm
from regraft.workflow.catalog import KINDS
from regraft.workflow.conda import write_environment
from regraft.workflow.graph import StepKind
from regraft.workflow.launch import Job
from regraft.workflow.session import Session

Wildcards = Any
CONDA_FOLDER = Path(".snakemake", "regraft")


class Pipeline(Session):
    def __init__(self, workflow: Any, config: Mapping[str, Any], checkpoints: Any) -> None:
        super().__init__(workflow, config)
        self._checkpoints = checkpoints
        uses_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
        self.conda_environment = str(write_environment(CONDA_FOLDER.absolute())) if uses_conda else None

    def path(self, *parts: str | os.PathLike[str]) -> str:
        return str(Path(self.declared_results, *parts))

    def outputs(self, kind: StepKind) -> dict[str, Any]:
        """`update` keeps Snakemake from deleting what a second launch has just finished."""
        return {
            name: update(self.path("steps", kind.name, "{key}", file)) for name, file in kind.declared_files.items()
        }

    def log(self, kind: StepKind) -> str:
        return self.path("steps", kind.name, "{key}", ATTEMPT_LOG)

    def inputs(self, kind: StepKind) -> Callable[[Wildcards], dict[str, list[Any]]]:
        """The outputs of the job's inputs, by role."""

        def by_role(wildcards: Wildcards) -> dict[str, list[Any]]:
            self._wait_for_data()
            job = self._job(kind, wildcards)
            return {
                role: [
                    self._input(job, folder, file) for file in KINDS[Path(folder).parent.name].declared_files.values()
                ]
                for role, folder in job.inputs.items()
            }

        return by_role

    def threads(self, kind: StepKind) -> Callable[[Wildcards], int]:
        def count(wildcards: Wildcards) -> int:
            if kind.resources and (self.workflow.non_local_exec or self.workflow.remote_exec):
                return kind.resources.threads
            cores = self.workflow.resource_settings.cores or 1
            return max(1, int(cores) // self._job(kind, wildcards).at_once) if kind.uses_all_cores else 1

        return count

    def resources(self, kind: StepKind) -> dict[str, Any]:
        if not kind.resources:
            return {}
        fixed = {"mem_mb": kind.resources.mem_mb, "runtime": kind.resources.minutes}
        return fixed | {name: self._resource(kind, name) for name in slurm.RESOURCES}

    def command(self, kind: StepKind) -> Callable[..., str]:
        """The step's script. Snakemake reruns nothing for a change in a parameter that is computed from `output`."""
        python = "python" if self.conda_environment else sys.executable
        environment = f"PYTHONPATH={CONDA_FOLDER} " if self.conda_environment else ""
        script = PIPELINE / "workflow" / "scripts" / f"run_{kind.name}.py"

        def of_job(wildcards: Wildcards, output: Any) -> str:
            # With `exec`, signals reach the step itself.
            return environment + shlex.join(
                ["exec", python, "-P", str(script), "--job", str(Path(output.stats).parent)]
            )

        return of_job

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
        return [self._input(report, report.folder, STATS.name)]

    def made_data(self, wildcards: Wildcards = None) -> list[str]:
        """The files that the config names and that other rules of the workflow make."""
        paths = []
        for cfg in self.configs:
            named = [cfg.vocab.file, cfg.vocab.source_file, cfg.vocab.target_file]
            named += [text.path for text in monolingual_texts(cfg.data)]
            named += [cfg.frames.symbols, *(table_path(specifier) for _, specifier in cfg.frames.tables())]
            for data in sets_of(cfg.data):
                sides = [f"{data.path}.{language}" for language in data.languages]
                named += sides if any(self._has_rule(_under(cfg.data.root, side)) for side in sides) else [data.path]
                named += [data.sentence_weights_file, data.word_weights_file, *(data.reference_files or ())]
            paths += [_under(cfg.data.root, path) for path in named if path]
            models = cfg.parent.model, cfg.distill.teacher, cfg.backtranslate.model
            paths += [os.path.normpath(model) for model in models if model]
        return list(filter(self._has_rule, dict.fromkeys(paths)))

    def _input(self, reader: Job, folder: str, file: str) -> Any:
        """Only keys say what is stale. Snakemake neither compares the time of an `ancient` file, nor reruns for it."""
        return self.path(folder, file) if reader.folder in self.due else ancient(self.path(folder, file))

    def _wait_for_data(self) -> None:
        """Keys hold the digests of the data, so data that rules make must be there before any step is planned."""
        if not self.is_alone and self.workflow.is_main_process and "launch" not in vars(self) and self.made_data():
            self._checkpoints.data.get()

    def _has_rule(self, path: str) -> bool:
        return any(rule.is_producer(path) for rule in self.workflow.rules)

    def _job(self, kind: StepKind, wildcards: Wildcards) -> Job:
        if not (job := self.launch.jobs.get(folder := f"steps/{kind.name}/{wildcards.key}")):
            sys.exit(f"regraft: error: {folder} is not a step of the experiments that the config gives.")
        return job

    def _resource(self, kind: StepKind, name: str) -> Callable[..., Any]:
        """A rule's resource hides the site's `default-resources`, so this one falls back on them."""
        site_default = self.workflow.resource_settings._parsed_default_resources.get(name)

        def value(wildcards: Wildcards, input: Any, attempt: int, threads: int, rulename: str, async_run: Any) -> Any:
            wanted = slurm.resources(self._job(kind, wildcards)).get(name)
            if wanted is not None and name != "slurm_extra":
                return wanted
            context = {"input": input, "attempt": attempt, "threads": threads, "rulename": rulename}
            default = site_default.evaluate(wildcards, **context, async_run=async_run).value
            return " ".join(part.strip("'\"") for part in (default, wanted) if part) if wanted else default

        return value


def _under(root: str | None, path: str) -> str:
    return os.path.normpath(Path(root or "", path))
