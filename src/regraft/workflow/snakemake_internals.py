"""All that regraft reads or changes in Snakemake beyond its documented API. It is why Snakemake's version is capped."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from snakemake.jobs import Job
from snakemake.settings.types import DeploymentMethod
from snakemake_executor_plugin_slurm import Executor as SlurmExecutor
from snakemake_interface_executor_plugins import utils
from snakemake_interface_executor_plugins.executors import real


class Workflow:
    """The `workflow` object of a Snakefile."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.main_snakefile = Path(str(workflow.main_snakefile)).resolve()
        self.is_main_process: bool = workflow.is_main_process
        """False in a cluster's job, which reads the Snakefile again."""
        self.uses_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method

    @property
    def runs_jobs(self) -> bool:
        """False for a dry run, `--touch`, `--dag`, `--summary`, `--report` and the like."""
        return self._workflow.executor_plugin is not None and not self._workflow.dryrun and not self._workflow.touch

    @property
    def uses_cluster(self) -> bool:
        return bool(self._workflow.non_local_exec or self._workflow.remote_exec)

    @property
    def is_outlived_by_jobs(self) -> bool:
        return bool(self._workflow.remote_execution_settings.immediate_submit)

    @property
    def cores(self) -> int:
        return int(self._workflow.resource_settings.cores or 1)

    def default_to_all_cores(self) -> None:
        """Use all cores where no flag or profile names any. In `profiles/default`, this would overrule a site."""
        settings = self._workflow.resource_settings
        if settings.cores is None and settings.nodes is None:
            settings.cores = self._workflow.global_resources["_cores"] = len(os.sched_getaffinity(0))

    def keep_going(self) -> None:
        self._workflow.execution_settings.keep_going = True

    def pass_to_jobs(self, environment_variable: str) -> None:
        self._workflow.register_envvars(environment_variable)

    def with_module_prefix(self, path: Path) -> Path:
        return Path(self._workflow.modifier.modify_path(str(path), property="output"))

    def has_rule_for(self, path: str) -> bool:
        return any(rule.is_producer(path) for rule in self._workflow.rules)

    def is_forced(self, output: Path) -> bool:
        """Tell whether the user forces the rule of this file, or any file in its folder."""
        dag = self._workflow.dag
        by_file = any(Path(file).is_relative_to(output.parent) for file in dag.forcefiles)
        return by_file or any(rule.is_producer(str(output)) for rule in dag.forcerules)

    def force(self, outputs: Iterable[Path]) -> None:
        self._workflow.dag.forcefiles.update(map(str, outputs))

    def resource(self, name: str, choose: Callable[[Any, Callable[[], Any]], Any]) -> Callable[..., Any]:
        """Make a rule's resource. `choose` gets the wildcards, and a function for the site's `default-resources`."""
        site_default = self._workflow.resource_settings._parsed_default_resources.get(name)

        def value(wildcards: Any, input: Any, attempt: int, threads: int, rulename: str, async_run: Any) -> Any:
            context = {"input": input, "attempt": attempt, "threads": threads, "rulename": rulename}
            return choose(wildcards, lambda: site_default.evaluate(wildcards, **context, async_run=async_run).value)

        return value


def veto_retries(is_hopeless: Callable[[Sequence[str], int], bool]) -> None:
    """Snakemake has one number of retries for all of a rule's jobs. Every job that is not hopeless keeps it.

    `is_hopeless` gets a job's outputs and the number of its attempt.
    """
    stock = Job.restart_times.fget

    def restart_times(job: Any) -> int:
        retries: int = stock(job)
        return 0 if retries and is_hopeless(job.output, job.attempt) else retries

    Job.restart_times = property(restart_times)


def cancel_slurm_jobs_by_name() -> None:
    """The plugin cancels the jobs on its list, which lacks those that it is submitting or asking Slurm about just then.

    Such a job would run on after Ctrl-C. All jobs of a run have one name, by which Slurm finds them itself.
    """

    def cancel_jobs(executor: Any, _listed: object) -> None:
        executor._job_submission_executor.shutdown(cancel_futures=True)  # waits for an sbatch that has begun
        clusters = ["--clusters=all"] if executor._submitted_job_clusters else []
        subprocess.run(["scancel", f"--name={executor.run_uuid}", *clusters], check=False)  # it says why it fails

    SlurmExecutor.cancel_jobs = cancel_jobs


def fix_quoting() -> None:
    """Snakemake quotes a cluster job's arguments as Python would, and Python's path not at all. A shell misreads both.

    This holds for all rules, so it is only for a workflow that has no others than regraft's.
    """
    stock = utils.format_cli_value

    def quoted(value: Any, quote: bool = False, base64_encode: bool = False) -> str:
        if isinstance(value, str) and quote and not base64_encode and not utils.is_quoted(value):
            return shlex.quote(value)
        return str(stock(value, quote, base64_encode))

    utils.format_cli_value = quoted
    real.join_cli_args = lambda parts: utils.join_cli_args(
        shlex.quote(part) if part == sys.executable else part for part in parts
    )
