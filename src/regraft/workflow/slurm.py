"""What a job asks of Slurm, and when it is worth submitting again."""

import shutil
import sys
from pathlib import Path

from regraft.base import signals
from regraft.base.errors import InputError
from regraft.base.records import Record
from regraft.base.step_folder import CHECKPOINTS, FAILED
from regraft.base.storage import write_text
from regraft.parents.files import SNAPSHOT, hub_snapshot
from regraft.workflow.launch import Job

FRUITLESS_ATTEMPTS = 3
RESOURCES = ("slurm_partition", "slurm_account", "gres", "nodes", "tasks", "tasks_per_gpu", "mpi", "slurm_extra")


def check_cluster() -> None:
    if not shutil.which("sbatch"):
        raise InputError("There is no sbatch here. Run this on a login node of the cluster, or without Slurm.")
    if any(map(str.isspace, sys.executable)):
        raise InputError(f"Slurm jobs cannot start {sys.executable}. Make the environment in a path without spaces.")


def resources(job: Job) -> Record:
    """Return the job's values for the names in `RESOURCES`. Where it has none, the site's default holds."""
    slurm = job.slurm
    wanted: Record = {"slurm_partition": slurm.get("partition"), "slurm_account": slurm.get("account")}
    if not job.uses_gpus:
        return wanted
    wanted["slurm_extra"] = f"--signal={signals.WARNING.name.removeprefix('SIG')}@{slurm['warning_seconds']}"
    if slurm["gpus"]:
        # `gpu=N` could be spread over nodes, or start the script N times.
        gpu_type = f"{slurm['gpu_type']}:" if slurm["gpu_type"] else ""
        wanted |= {"gres": f"gpu:{gpu_type}{job.devices}", "tasks_per_gpu": 0}
        wanted["slurm_partition"] = slurm["gpu_partition"] or slurm["partition"]
    if job.nodes > 1:
        # With `mpi`, the plugin leaves srun to the step.
        wanted |= {"nodes": job.nodes, "tasks": job.nodes, "mpi": "srun"}
        wanted["slurm_extra"] += " --ntasks-per-node=1"
    return wanted


class Retries:
    """Decides for one job of one launch. Retries are for jobs that were stopped, and go on while they get further."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.states_reached = {self._saved_work()}

    def allows_another(self, attempts: int) -> bool:
        self.states_reached.add(self._saved_work())
        fruitless = attempts - (len(self.states_reached) - 1)
        if (self.folder / FAILED).exists():
            reason = (self.folder / FAILED).read_text()
        elif fruitless >= FRUITLESS_ATTEMPTS:
            reason = (
                f"{FRUITLESS_ATTEMPTS} jobs for {self.folder.parent.name} ended without getting further. "
                "Slurm's logs, named above, say why. The job may need more memory or time."
            )
        else:
            return True
        print(f"regraft: error: {reason}", file=sys.stderr)
        return False

    def _saved_work(self) -> frozenset[str]:
        """Name a training's checkpoints, or a generation's shards. Both are numbered, and a draft is not."""
        return frozenset(path.name for path in (self.folder / CHECKPOINTS).glob("[!.]*-[0-9]*"))


def download_parent(job: Job, results: Path) -> None:
    """Download a parent step's model on the login node, because the job's node may have no network."""
    if job.step == "parent" and (name := job.settings.get("hub")):
        print(f"regraft: fetching {name}", file=sys.stderr)
        write_text(results / job.folder / SNAPSHOT, str(hub_snapshot(name, job.settings["revision"])))
