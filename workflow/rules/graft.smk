# From the parent to the untrained child.


rule parent:
    """Check the parent model, and store a copy."""
    input:
        # Only where the model is the child of another experiment, these are that experiment's steps.
        train=steps.input("train"),
        tokenize=steps.input("tokenize"),
        learnt_from=steps.input("parent", "teacher", "reverse_model", "corpus", "monolingual"),
    output:
        config=steps.output("parent/{key}/model/config.json"),
        stats=steps.output("parent/{key}/stats.json"),
    log: steps.log("parent/{key}/attempt.log")
    threads: steps.one_core(on_cluster=2)
    resources: mem_mb=16000, runtime=30, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_parent.py")
    shell: "{params.script} 2>&1"


rule probe:
    """Let the untouched parent translate some of dev, to find out whether it knows the pair."""
    input:
        corpus=steps.input("corpus"),
        parent=steps.input("parent"),
    output:
        stats=steps.output("probe/{key}/stats.json"),
    log: steps.log("probe/{key}/attempt.log")
    threads: steps.all_cores(on_cluster=8)
    resources: mem_mb=16000, runtime=30, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_probe.py")
    shell: "{params.script} 2>&1"


rule vocab:
    """Build the child's tokenizer."""
    input:
        corpus=steps.input("corpus"),
        parent=steps.input("parent"),
        probe=steps.input("probe"),  # if the parent may know the pair
        monolingual=steps.input("monolingual"),  # if there is such text
    output:
        tokenizer=steps.output("vocab/{key}/tokenizer/tokenizer_config.json"),
        stats=steps.output("vocab/{key}/stats.json"),
    log: steps.log("vocab/{key}/attempt.log")
    threads: steps.all_cores(on_cluster=8)
    resources: mem_mb=8000, runtime=120, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_vocab.py")
    shell: "{params.script} 2>&1"


rule remap:
    """Rewrite the parent's checkpoint for the child's vocabulary."""
    input:
        corpus=steps.input("corpus"),
        parent=steps.input("parent"),
        vocab=steps.input("vocab"),
    output:
        weights=steps.output("remap/{key}/model/model.safetensors"),
        tokenizer=steps.output("remap/{key}/model/tokenizer_config.json"),
        stats=steps.output("remap/{key}/stats.json"),
    log: steps.log("remap/{key}/attempt.log")
    threads: steps.one_core(on_cluster=2)
    resources: mem_mb=16000, runtime=30, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_remap.py")
    shell: "{params.script} 2>&1"
