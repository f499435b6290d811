# Adds to profiles/default. GPUs and nodes follow from train.devices and train.nodes, and the partition and the account
# from slurm.partition and slurm.account. docs/cluster.md says how to change what is here.
executor: slurm
jobs: 20
cores: 4096  # or the login node's own would limit each job's threads
local-cores: 1
latency-wait: 60
slurm-pass-command-as-script: true  # for a $ in a path
slurm-requeue: true
retries: 100  # each time limit takes one; cluster.py gives up sooner on a step that gets no further
set-threads:  # on each node
  parent: 2
  corpus: 1
  vocab: 8
  remap: 2
  tokenize: 8
  train: 8
  evaluate: 8
  export: 4
  report: 1
set-resources:  # memory on each node, and minutes
  parent: {mem_mb: 16000, runtime: 30}
  corpus: {mem_mb: 8000, runtime: 120}
  vocab: {mem_mb: 8000, runtime: 120}
  remap: {mem_mb: 16000, runtime: 30}
  tokenize: {mem_mb: 8000, runtime: 60}
  train: {mem_mb: 32000, runtime: 240}
  evaluate: {mem_mb: 16000, runtime: 120}
  export: {mem_mb: 16000, runtime: 30}
  report: {mem_mb: 4000, runtime: 15}
