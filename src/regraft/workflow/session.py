"""One run of Snakemake over regraft's rules: it plans when a rule first needs it, and records only a real run."""

import atexit
import os
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from regraft import SNAKEFILE
from regraft.base.errors import InputError, in_plain_words
from regraft.base.step_folder import STATS
from regraft.config.shared_schema import RunConfig
from regraft.config.sweeps import compose_sweep
from regraft.workflow.launch import LAUNCH_VARIABLE, Launch, launch_of_job
from regraft.workflow.launcher import PLAN_VARIABLE, RESULTS_VARIABLE, announce, outcome
from regraft.workflow.options import read_options
from regraft.workflow.slurm import Retries, download_parent
from regraft.workflow.snakemake_internals import Workflow, cancel_slurm_jobs_by_name, fix_quoting, veto_retries
from regraft.workflow.sweep_plan import plan_all
from regraft.workflow.warm import server


class Session:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.workflow = Workflow(workflow)
        self.is_whole_workflow = self.workflow.main_snakefile == Path(SNAKEFILE).resolve()
        """Whether regraft's Snakefile is the whole workflow, and not a part of another."""
        with _exiting_on_bad_input():
            self.options = read_options(config, is_shared=not self.is_whole_workflow)
        self.handed_plan = os.environ.get(PLAN_VARIABLE) if self.is_whole_workflow else None
        """The file with the launch that `regraft run` has planned."""
        self.declared_results = Path(os.environ[RESULTS_VARIABLE]) if self.handed_plan else self.options.results
        self.results = self.workflow.with_module_prefix(self.declared_results)
        """The results folder, after a module's `prefix`."""
        self.due: set[str] = set()
        """The folders of the steps that have to run, known once the launch is."""
        self.warm: set[str] = set()
        """The folders of those that are forked from a warm process."""
        self._retries: dict[str, Retries] = {}

        veto_retries(self._is_hopeless)
        cancel_slurm_jobs_by_name()
        if self.is_whole_workflow:
            fix_quoting()
            self.workflow.default_to_all_cores()
        if self.workflow.is_main_process:
            os.environ[LAUNCH_VARIABLE] = Path(self.handed_plan).stem if self.handed_plan else _launch_id()
            self.workflow.pass_to_jobs(LAUNCH_VARIABLE)

    @cached_property
    def configs(self) -> list[RunConfig]:
        with _exiting_on_bad_input():
            return compose_sweep(self.options.overrides, config_dir=self.options.config_dir, results=self.results)

    @cached_property
    def launch(self) -> Launch:
        """The first use comes while Snakemake builds its graph, when it is known whether jobs will run."""
        if not self.workflow.is_main_process:
            return launch_of_job(self.results)
        with _exiting_on_bad_input():
            launch = self._planned()
            launch = launch.forcing(folder for folder in launch.jobs if self.workflow.is_forced(self._stats(folder)))
            self.due = launch.downstream(launch.forced) | {job.folder for job in launch.pending(self.results)}
            if self.workflow.runs_jobs:
                self._begin(launch)
        # Snakemake sees only a step's declared outputs, and would take a step that lacks another for finished.
        self.workflow.force(filter(Path.exists, map(self._stats, self.due)))
        return launch

    def print_outcome(self) -> None:
        """`regraft run` prints it by itself."""
        if "launch" in vars(self) and not self.handed_plan and (text := outcome(self.launch, self.results.absolute())):
            print(text)

    def _planned(self) -> Launch:
        if self.handed_plan:
            if self.options.overrides or self.options.config_dir:
                raise InputError("regraft run takes no --config. Give its overrides and --config-dir before the --.")
            return Launch.read(Path(self.handed_plan).parent, Path(self.handed_plan).stem)
        launch = plan_all(self.configs, self.results, self.options.config_dir)
        announce(launch, self.results)
        return replace(launch, id=_launch_id())

    def _stats(self, folder: str) -> Path:
        return self.results / folder / STATS

    def _begin(self, launch: Launch) -> None:
        results, until_exit = self.results.absolute(), ExitStack()
        atexit.register(until_exit.close)
        until_exit.enter_context(launch.live(results, self.workflow.is_outlived_by_jobs))
        self._retries = {str(self.results / folder): Retries(results / folder) for folder in launch.jobs}
        if self.is_whole_workflow and len(launch.targets) > 1:
            self.workflow.keep_going()
        if self.workflow.uses_cluster:
            for folder in sorted(self.due):
                download_parent(launch.jobs[folder], results)
        elif self.is_whole_workflow and not self.workflow.uses_conda:
            self.warm = {folder for folder in self.due if launch.jobs[folder].step in server.MODULES}
        if self.warm:
            until_exit.enter_context(server.serving([launch.jobs[folder] for folder in self.warm]))

    def _is_hopeless(self, outputs: Sequence[str], attempt: int) -> bool:
        """Never true of a job that is not one of regraft's."""
        folder = next((str(Path(file).parent) for file in outputs if Path(file).name == STATS.name), "")
        return folder in self._retries and not self._retries[folder].allows_another(attempt)


@cache
def _launch_id() -> str:
    """All modules of one workflow share it, as they share the environment that carries it to the jobs."""
    return uuid.uuid4().hex[:16]


@contextmanager
def _exiting_on_bad_input() -> Iterator[None]:
    """Snakemake would show any exception with a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"regraft: error: {in_plain_words(error)}")
