# The experiment's folder, results/experiments/NAME.
from regraft.reports.experiments import PUBLISHED_FILES, PUBLISHED_FOLDERS


rule report:
    """Gather the model, its outputs and all statistics in experiments/NAME, and write the pages."""
    input:
        unpack(steps.all_inputs),  # every other step of the experiment, and the reports of those that it builds on
    output:
        stats=steps.output("report/{key}/stats.json"),
    log: steps.log("report/{key}/attempt.log")
    threads: 1
    resources: mem_mb=4000, runtime=15, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.planned_script  # run_report.py, or run_frames_report.py
    shell: "{params.script} 2>&1"


# `report` writes an experiment's files. These two rules run nothing: they let other rules ask for those files.
rule experiment_file:
    input: steps.report_of
    output: steps.path("experiments/{name}/{file}")
    wildcard_constraints: name="[^/]+", file=PUBLISHED_FILES
    localrule: True


rule experiment_folder:
    input: steps.report_of
    output: directory(steps.path("experiments/{name}/{folder}"))
    wildcard_constraints: name="[^/]+", folder=PUBLISHED_FOLDERS
    localrule: True
