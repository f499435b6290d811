# Training. denoising and generate make further pairs of monolingual text or with a teacher, and tokenize runs again.
# Checkpoints are not declared as outputs, because Snakemake would delete them before each attempt.


rule tokenize:
    """Turn each set into token ids, in buckets by length."""
    input:
        corpus=steps.input("corpus"),  # made by corpus, denoising or generate
        vocab=steps.input("vocab"),
    output:
        sources=steps.output("tokenize/{key}/test.source.ids"),
        targets=steps.output("tokenize/{key}/test.target.ids"),
        stats=steps.output("tokenize/{key}/stats.json"),
    log: steps.log("tokenize/{key}/attempt.log")
    threads: steps.all_but_one_core(on_cluster=8)  # remap runs beside it
    resources: mem_mb=8000, runtime=60, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_tokenize.py")
    shell: "{params.script} 2>&1"


rule denoising:
    """Pair monolingual sentences with damaged copies of themselves."""
    input:
        monolingual=steps.input("monolingual"),
    output:
        pairs=steps.output("denoising/{key}/train.jsonl"),
        stats=steps.output("denoising/{key}/stats.json"),
    log: steps.log("denoising/{key}/attempt.log")
    threads: 1
    resources: mem_mb=2000, runtime=120, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_denoising.py")
    shell: "{params.script} 2>&1"


rule generate:
    """Make synthetic pairs with a teacher or a reverse model."""
    input:
        corpus=steps.input("corpus"),
        model=steps.input("model"),  # made by parent or train
        monolingual=steps.input("monolingual"),  # if there is such text
    output:
        pairs=steps.output("generate/{key}/train.jsonl"),
        stats=steps.output("generate/{key}/stats.json"),
    log: steps.log("generate/{key}/attempt.log")
    threads: steps.all_cores(on_cluster=8)
    resources: mem_mb=16000, runtime=240, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_generate.py")
    shell: "{params.script} 2>&1"


rule trials:
    """Choose the learning rate by short trainings."""
    input:
        remap=steps.input("remap"),
        tokenize=steps.input("tokenize"),
        synthetic=steps.input("distilled", "backtranslated", "backtranslated_reversed"),  # made by generate, tokenized
        denoising=steps.input("denoising"),  # made by denoising, tokenized
        probe=steps.input("probe"),  # if the parent may know the pair
        corpus=steps.input("corpus"),
    output:
        stats=steps.output("trials/{key}/stats.json"),
    log: steps.log("trials/{key}/attempt.log")
    threads: steps.all_cores(on_cluster=8)
    resources: mem_mb=32000, runtime=240, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_trials.py")
    shell: "{params.script} 2>&1"


rule train:
    """Train the model of remap, or go on from an earlier training."""
    input:
        remap=steps.input("remap"),
        tokenize=steps.input("tokenize"),
        synthetic=steps.input("distilled", "backtranslated", "backtranslated_reversed"),  # made by generate, tokenized
        denoising=steps.input("denoising"),  # made by denoising, tokenized
        probe=steps.input("probe"),  # if the parent may know the pair
        corpus=steps.input("corpus"),
        trials=steps.input("trials"),  # where the learning rate is measured
        parent=steps.input("parent_remap", "parent_tokenize"),  # where the untouched parent competes on dev
        start=steps.input("start"),  # the training before this one, if there is one
    output:
        weights=steps.output("train/{key}/model/model.safetensors"),
        history=steps.output("train/{key}/history.json"),
        stats=steps.output("train/{key}/stats.json"),
    log: steps.log("train/{key}/attempt.log")
    threads: steps.all_cores(on_cluster=8)
    resources: mem_mb=32000, runtime=240, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_train.py")
    shell: "{params.script} 2>&1"
