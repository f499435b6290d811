"""Where regraft changes Snakemake's behaviour. While any of this remains, `pyproject.toml` caps Snakemake's version."""

import os
import shlex
import sys
from collections.abc import Callable
from typing import Any

from snakemake.jobs import Job
from snakemake_interface_executor_plugins import utils
from snakemake_interface_executor_plugins.executors import real


def veto_retries(is_hopeless: Callable[[Any], bool]) -> None:
    """Snakemake has one number of retries for all of a rule's jobs. Every job that is not hopeless keeps it."""
    stock = Job.restart_times.fget

    def restart_times(job: Any) -> int:
        retries: int = stock(job)
        return 0 if retries and is_hopeless(job) else retries

    Job.restart_times = property(restart_times)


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


def default_to_all_cores(workflow: Any) -> None:
    """Use all cores where neither a flag nor a profile names any. In `profiles/default`, this would overrule a site."""
    settings = workflow.resource_settings
    if settings.cores is None and settings.nodes is None:
        settings.cores = workflow.global_resources["_cores"] = len(os.sched_getaffinity(0))
