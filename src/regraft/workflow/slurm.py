"""What the rules ask of Slurm, beyond the threads, memory and time in `profiles/slurm`."""

import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from regraft.base import signals
from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.base.step_folder import FAILED
from regraft.base.storage import write_text
from regraft.parents.files import SNAPSHOT, hub_snapshot
from regraft.workflow.graph import read_frozen
from regraft.workflow.job import read_log

FRUITLESS_ATTEMPTS = 3
RESOURCES = ("slurm_partition", "slurm_account", "gres", "nodes", "tasks", "tasks_per_gpu", "mpi", "slurm_extra")


def check_cluster() -> None:
    if not shutil.which("sbatch"):
        raise InputError("There is no sbatch here. Run this on a login node of the cluster, or without Slurm.")
    if any(map(str.isspace, sys.executable)):
        raise InputError(f"Slurm jobs cannot start {sys.executable}. Make the environment in a path without spaces.")


def resources(folder: Path) -> Record:
    """For the job of the step in `folder`, by the names in `RESOURCES`."""
    frozen = read_frozen(folder)
    slurm, ranks = frozen["slurm"], frozen["ranks"]
    wanted = {"slurm_partition": slurm["partition"], "slurm_account": slurm["account"]}
    if not ranks:
        return wanted
    wanted["slurm_extra"] = f"--signal={signals.WARNING.name.removeprefix('SIG')}@{slurm['warning_seconds']}"
    if slurm["gpus"]:
        # `gpu=N` could be spread over nodes, or start the script N times.
        kind = f"{slurm['gpu_type']}:" if slurm["gpu_type"] else ""
        wanted |= {"gres": f"gpu:{kind}{ranks['devices']}", "tasks_per_gpu": 0}
        wanted["slurm_partition"] = slurm["gpu_partition"] or slurm["partition"]
    if ranks["nodes"] > 1:
        # With `mpi`, the plugin leaves srun to the step.
        wanted |= {"nodes": ranks["nodes"], "tasks": ranks["nodes"], "mpi": "srun"}
        wanted["slurm_extra"] += " --ntasks-per-node=1"
    return wanted


def limit_retries() -> None:
    """Snakemake has one number of retries for all of a rule's jobs. Only those that are worth it get theirs."""
    from snakemake.jobs import Job

    def retries(job: Any) -> int:
        has_step = job.rule.restart_times and job.wildcards
        return job.rule.restart_times if has_step and _retries(Path(job.output[0]).parent, job.attempt) else 0

    Job.restart_times = property(retries)


def _retries(folder: Path, attempts: int) -> bool:
    """Retries are for jobs that were stopped, and go on only while they get further."""
    if (folder / FAILED).exists():
        reason = (folder / FAILED).read_text()
    elif attempts >= FRUITLESS_ATTEMPTS + len(set(re.findall(r"resuming after update \d+", read_log(folder)))):
        reason = (
            f"{FRUITLESS_ATTEMPTS} jobs for {folder.parent.name} ended without getting further. "
            "Slurm's logs, named above, say why. The job may need more memory or time."
        )
    else:
        return True
    print(f"regraft: error: {reason}", file=sys.stderr)
    return False


def mend_quoting() -> None:
    """Snakemake quotes a job's arguments as Python would, and Python's own path not at all. A shell misreads both."""
    from snakemake_interface_executor_plugins import utils
    from snakemake_interface_executor_plugins.executors import real

    stock = utils.format_cli_value

    def quoted(value: Any, quote: bool = False, base64_encode: bool = False) -> str:
        if isinstance(value, str) and quote and not base64_encode and not utils.is_quoted(value):
            return shlex.quote(value)
        return str(stock(value, quote, base64_encode))

    utils.format_cli_value = quoted
    real.join_cli_args = lambda parts: utils.join_cli_args(
        shlex.quote(own) if own == sys.executable else own for own in parts
    )


def download_parent(folder: Path) -> None:
    """On the head, for the parent step in `folder`, whose node may have no network."""
    settings = read_frozen(folder)["settings"]
    if settings.get("hub"):
        print(f"regraft: fetching {settings['hub']}", file=sys.stderr)
        write_text(folder / SNAPSHOT, str(hub_snapshot(settings["hub"], settings["revision"])))
