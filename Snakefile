# snakemake --cores 2 [--config experiment=NAME overrides="train.epochs=3 seed=2" config_dir=DIR results=DIR]
#
#   fetch ─ corpus ─┬─ vocab ─┬─ remap ────┬─ train ─┬─ evaluate ─ score ─┬─ report
#           parent ─┘         └─ tokenize ─┘         └─ export ───────────┘
#
# With monolingual text or a teacher, generate makes synthetic pairs, which are tokenized and trained on too.
# Frame labelling runs frames_data, frames_remap, frames_train and frames_score before its report.
#
# regraft/workflow/catalog.py declares each step. Its code is in regraft/steps/STEP.py, and its folder is
# results/steps/STEP/KEY. docs/snakemake.md says how to use these rules in a workflow of your own.
from regraft.reports.experiments import PUBLISHED_FILES, PUBLISHED_FOLDERS
from regraft.workflow.catalog import KINDS
from regraft.workflow.rules import Pipeline

pipeline = Pipeline(workflow, config, checkpoints)


rule all:
    input: pipeline.reports


for kind in KINDS.values():

    rule:
        name: kind.name
        input: unpack(pipeline.inputs(kind))
        output: **pipeline.outputs(kind)
        log: pipeline.log(kind)
        params: command=pipeline.command(kind)
        wildcard_constraints: key="[0-9a-f]{16}"
        localrule: kind.resources is None
        threads: pipeline.threads(kind)
        resources: **pipeline.resources(kind)
        conda: pipeline.conda_environment if kind.resources else None
        shell: "{params.command} 2>&1"


# `report` writes an experiment's files. These two rules run nothing: they let other rules ask for those files.
rule experiment_file:
    input: pipeline.report_of
    output: pipeline.path("experiments", "{name}", "{file}")
    wildcard_constraints: name="[^/]+", file=PUBLISHED_FILES
    localrule: True


rule experiment_folder:
    input: pipeline.report_of
    output: directory(pipeline.path("experiments", "{name}", "{folder}"))
    wildcard_constraints: name="[^/]+", folder=PUBLISHED_FOLDERS
    localrule: True


if pipeline.is_alone:

    onsuccess:
        pipeline.print_outcome()

    onerror:
        pipeline.print_outcome()

else:

    checkpoint data:  # the steps are planned once other rules have made the data
        input: pipeline.made_data
        output: touch(pipeline.path(".data"))
        localrule: True
