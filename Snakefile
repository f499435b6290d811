# snakemake --cores 2 [--config experiment=NAME overrides="train.epochs=3 seed=2"]
include: "workflow/rules/common.smk"

rule all:
    input: planned_experiments

rule fetch:  # compute nodes may have no network
    localrule: True
    output: **made("fetch")
    shell: script("fetch")

rule corpus:
    input: fetch=made_by("fetch")
    output: **made("corpus", train="train.jsonl", dev="dev.jsonl", test="test.jsonl")
    resources: **on_slurm("corpus")
    conda: CONDA
    shell: script("corpus")

rule parent:  # has inputs only when it is another experiment's child
    input: corpus=made_by("corpus"), parent=made_by("parent"), train=made_by("train")
    output: **made("parent", config="model/config.json")
    resources: **on_slurm("parent")
    conda: CONDA
    shell: script("parent")

rule vocab:
    input: corpus=made_by("corpus"), parent=made_by("parent")
    output: **made("vocab", tokenizer="tokenizer/tokenizer_config.json")
    threads: cores_for("vocab")
    resources: **on_slurm("vocab")
    conda: CONDA
    shell: script("vocab")

rule remap:
    input: corpus=made_by("corpus"), parent=made_by("parent"), vocab=made_by("vocab")
    output: **made("remap", weights="model/model.safetensors", tokenizer="model/tokenizer_config.json")
    resources: **on_slurm("remap")
    conda: CONDA
    shell: script("remap")

rule tokenize:  # of every set, but for a baseline not of train
    input: corpus=made_by("corpus"), vocab=made_by("vocab")
    output: **made("tokenize", sources="test.source.ids", targets="test.target.ids")
    threads: cores_for("tokenize")
    resources: **on_slurm("tokenize")
    conda: CONDA
    shell: script("tokenize")

rule train:
    input: corpus=made_by("corpus"), remap=made_by("remap"), tokenize=made_by("tokenize")
    output: **made("train", weights="model/model.safetensors", history="history.json")
    threads: cores_for("train")
    resources: **on_slurm("train")
    conda: CONDA
    shell: script("train")

rule evaluate:  # of the trained model, or of a remapped one as a baseline
    input: corpus=made_by("corpus"), remap=made_by("remap"), tokenize=made_by("tokenize"), train=made_by("train")
    output: **made("evaluate", outputs="test.hyp", decoding="generation_config.json")
    threads: cores_for("evaluate")
    resources: **on_slurm("evaluate")
    conda: CONDA
    shell: script("evaluate")

rule export:
    input: tokenize=made_by("tokenize"), train=made_by("train")
    output: **made("export", model="ctranslate2/model.bin")
    threads: cores_for("export")
    resources: **on_slurm("export")
    conda: CONDA
    shell: script("export")

rule report:
    input: **{step: made_by(step) for step in VERSIONS}
    output: **made("report")
    resources: **on_slurm("report")
    conda: CONDA
    shell: script("report")
