# How the rules find their folders. They see only keys, because Snakemake would read braces in a path as wildcards.
import contextlib
import functools
import os
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from regraft import PIPELINE
from regraft.workflow.slurm import RESOURCES, download_parent, limit_retries, mend_quoting, resources
from regraft.config.compose import overrides_from
from regraft.workflow.conda import write_environment
from regraft.base.errors import InputError
from regraft.base.step_folder import STATS
from regraft.workflow.job import input_folders
from regraft.workflow.launcher import outcome
from regraft.workflow.sweep_plan import plan_all, prepare_all
from regraft.workflow.graph import VERSIONS, read_frozen
from regraft.config.sweeps import compose_sweep

SCRIPTS = str(PIPELINE / "workflow" / "scripts")
OUTPUTS = {}
planned = []

# torch's threads spin while they wait for each other. With the default count, one other busy process makes a
# training three times as slow.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
mend_quoting()
limit_retries()


# `regraft run` starts in the results folder, and so do its jobs on a cluster, which do not get its --directory.
workdir: os.environ.get("REGRAFT_WORKDIR", "results")


PYTHON, ENVIRONMENT, CONDA = sys.executable, "", None
if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    PYTHON, ENVIRONMENT, CONDA = "python", "PYTHONPATH=.conda", str(write_environment(Path(".conda").absolute()))


wildcard_constraints:
    key="[0-9a-f]{16}",


onstart:
    for job in workflow.dag.needrun_jobs():
        if job.rule.name == "parent" and workflow.non_local_exec:
            try:
                download_parent(Path("steps", "parent", job.wildcards.key))
            except InputError as error:
                sys.exit(f"regraft: error: {error}")


onsuccess:
    if planned:
        print(outcome(planned, Path.cwd()))


onerror:
    if planned[1:]:
        print(outcome(planned, Path.cwd()))


def planned_experiments(wildcards):
    """Plans only when `all` is the target, so neither `regraft run` nor a cluster job plans a second time."""
    return _plan()


@functools.cache
def _plan():
    results = Path.cwd()
    try:
        with contextlib.chdir(workflow.workdir_init):
            planned.extend(plan_all(compose_sweep(overrides_from(config)), results))
            targets = prepare_all(planned, results)
    except (InputError, OSError) as error:
        sys.exit(f"regraft: error: {error}")
    workflow.execution_settings.keep_going |= len(planned) > 1
    return list(map(str, targets))


def made(step, **files):
    """A step's named outputs. `update` keeps Snakemake from deleting what a second launch has just finished."""
    OUTPUTS[step] = {"stats": STATS.name, **files}
    return {name: update(f"steps/{step}/{{key}}/{file}") for name, file in OUTPUTS[step].items()}


def made_by(upstream):
    """The outputs of the steps that a job's frozen config names. Their age says nothing: only the key does."""

    def files(wildcards):
        [folder] = Path("steps").glob(f"*/{wildcards.key}")
        inputs = [own for own in input_folders(read_frozen(folder), Path()).values() if own.parent.name == upstream]
        return [ancient(str(own / file)) for own in inputs for file in OUTPUTS[upstream].values()]

    return files


def cores_for(step):
    """All of them, or a share where a sweep runs several such steps at once."""
    return lambda wildcards: max(1, workflow.cores // read_frozen(Path("steps", step, wildcards.key)).get("at_once", 1))


def on_slurm(step):
    def resource(name):
        return lambda wildcards: resources(Path("steps", step, wildcards.key)).get(name)

    return {name: resource(name) for name in RESOURCES}


def script(step):
    """With `exec`, so that signals reach the step itself."""
    command = f"{{PYTHON:q}} -P {{SCRIPTS:q}}/run_{step}.py --config-dir steps/{step}/{{wildcards.key}}"
    return f"{ENVIRONMENT} exec {command} 2>&1"
