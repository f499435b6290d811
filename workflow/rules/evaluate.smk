# What is done with the trained child. A baseline goes through evaluate and score too.


rule evaluate:
    """Translate the test sets with the trained model, or with the remapped one as a baseline."""
    input:
        corpus=steps.input("corpus"),
        tokenize=steps.input("tokenize"),
        model=steps.input("train", "remap"),  # remap for a baseline
        probe=steps.input("probe"),  # for the parent's baseline, unless the user has asked for that
    output:
        outputs=steps.output("evaluate/{key}/test.hyp"),
        decoding=steps.output("evaluate/{key}/generation_config.json"),
        stats=steps.output("evaluate/{key}/stats.json"),
    log: steps.log("evaluate/{key}/attempt.log")
    priority: steps.evaluation_priority
    threads: steps.all_cores(on_cluster=8)
    resources: mem_mb=16000, runtime=120, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_evaluate.py")
    shell: "{params.script} 2>&1"


rule score:
    """Score the translations against their references."""
    input:
        corpus=steps.input("corpus"),
        evaluate=steps.input("evaluate"),
        learnt_from=steps.input("parent", "teacher", "reverse_model"),  # to find test sentences that were trained on
    output:
        stats=steps.output("score/{key}/stats.json"),
    log: steps.log("score/{key}/attempt.log")
    threads: 1
    resources: mem_mb=8000, runtime=60, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_score.py")
    shell: "{params.script} 2>&1"


rule export:
    """Convert the trained model for CTranslate2."""
    input:
        tokenize=steps.input("tokenize"),
        train=steps.input("train"),
    output:
        model=steps.output("export/{key}/ctranslate2/model.bin"),
        stats=steps.output("export/{key}/stats.json"),
    log: steps.log("export/{key}/attempt.log")
    threads: steps.all_but_one_core(on_cluster=4)  # score runs beside it
    resources: mem_mb=16000, runtime=30, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_export.py")
    shell: "{params.script} 2>&1"
