# snakemake --cores 2 [--config experiment=NAME overrides="train.epochs=3 seed=2" config_dir=DIR results=DIR]
#
#   fetch ─ corpus ─┬─ probe ─ vocab ─┬─ remap ────┬─ train ─┬─ evaluate ─ score ─┬─ report
#           parent ─┘                 └─ tokenize ─┘         └─ export ───────────┘
#
# Each job writes into results/steps/RULE/KEY, where KEY is a hash of its settings and inputs. So the paths of its
# inputs are looked up: `steps.input("corpus")` is the corpus step that this job reads, or nothing where it needs none.
# docs/snakemake.md says how to use these rules in a workflow of your own.
from regraft.workflow.rules import RuleParts

steps = RuleParts(workflow, config, checkpoints)


rule all:
    input: steps.reports


include: "workflow/rules/data.smk"  # fetch, corpus, monolingual
include: "workflow/rules/graft.smk"  # parent, probe, vocab, remap
include: "workflow/rules/train.smk"  # tokenize, denoising, generate, trials, train
include: "workflow/rules/evaluate.smk"  # evaluate, score, export
include: "workflow/rules/frames.smk"  # frames_data, frames_remap, frames_train, frames_score
include: "workflow/rules/report.smk"  # report, and the experiment's files


if steps.is_whole_workflow:

    onsuccess:
        steps.print_outcome()

    onerror:
        steps.print_outcome()

else:

    checkpoint data:  # the steps are planned once other rules have made the data
        input: steps.made_data
        output: touch(steps.path(".data"))
        localrule: True
