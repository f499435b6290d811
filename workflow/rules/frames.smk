# Frame labelling, whose experiments run these rules and then report. See docs/frames.md.


rule frames_data:
    """Match Kaldi's features to their targets, and store each set."""
    output:
        symbols=steps.output("frames_data/{key}/symbols.txt"),
        dev=steps.output("frames_data/{key}/dev.json"),
        stats=steps.output("frames_data/{key}/stats.json"),
    log: steps.log("frames_data/{key}/attempt.log")
    threads: 1
    resources: mem_mb=16000, runtime=120, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_frames_data.py")
    shell: "{params.script} 2>&1"


rule frames_remap:
    """Make a new LSTM, or move the parent's to the child's symbols."""
    input:
        frames_data=steps.input("frames_data"),
        frames_train=steps.input("frames_train"),  # of a parent experiment
    output:
        shape=steps.output("frames_remap/{key}/model/network.json"),
        stats=steps.output("frames_remap/{key}/stats.json"),
    log: steps.log("frames_remap/{key}/attempt.log")
    threads: 1
    resources: mem_mb=8000, runtime=30, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_frames_remap.py")
    shell: "{params.script} 2>&1"


rule frames_train:
    """Train the LSTM by frame-level cross-entropy."""
    input:
        frames_data=steps.input("frames_data"),
        frames_remap=steps.input("frames_remap"),
    output:
        layers=steps.output("frames_train/{key}/layers.json"),
        weights=steps.output("frames_train/{key}/model/model.safetensors"),
        stats=steps.output("frames_train/{key}/stats.json"),
    log: steps.log("frames_train/{key}/attempt.log")
    threads: steps.all_cores(on_cluster=8)
    resources: mem_mb=16000, runtime=240, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_frames_train.py")
    shell: "{params.script} 2>&1"


rule frames_score:
    """Measure the loss and the frame accuracy on dev and test, and write their posteriors."""
    input:
        frames_data=steps.input("frames_data"),
        frames_train=steps.input("frames_train"),
    output:
        outputs=steps.output("frames_score/{key}/dev.hyp"),
        stats=steps.output("frames_score/{key}/stats.json"),
    log: steps.log("frames_score/{key}/attempt.log")
    threads: steps.all_cores(on_cluster=8)
    resources: mem_mb=16000, runtime=120, **steps.slurm_resources
    conda: steps.conda_environment
    params: script=steps.script("run_frames_score.py")
    shell: "{params.script} 2>&1"
