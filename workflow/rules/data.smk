# The user's text. The plan finds its files, and their digests are in the keys, so no rule holds a user's path.


rule fetch:
    """Download the data that is not on the disk."""
    output:
        stats=steps.output("fetch/{key}/stats.json"),
    log: steps.log("fetch/{key}/attempt.log")
    localrule: True  # a cluster's nodes may have no network
    params: script=steps.script("run_fetch.py")
    shell: "{params.script} 2>&1"


rule corpus:
    """Read, clean and split the pairs."""
    input:
        fetch=steps.input("fetch"),  # if any data is not on the disk
    output:
        train=steps.output("corpus/{key}/train.jsonl"),
        dev=steps.output("corpus/{key}/dev.jsonl"),
        test=steps.output("corpus/{key}/test.jsonl"),
        stats=steps.output("corpus/{key}/stats.json"),
    log: steps.log("corpus/{key}/attempt.log")
    threads: 1
    resources: mem_mb=8000, runtime=120, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_corpus.py")
    shell: "{params.script} 2>&1"


rule monolingual:
    """Read and clean the text that has no translation."""
    input:
        corpus=steps.input("corpus"),
    output:
        text=steps.output("monolingual/{key}/train.jsonl"),
        stats=steps.output("monolingual/{key}/stats.json"),
    log: steps.log("monolingual/{key}/attempt.log")
    threads: 1
    resources: mem_mb=8000, runtime=120, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_monolingual.py")
    shell: "{params.script} 2>&1"
