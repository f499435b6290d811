# `regraft run --slurm` adds this to profiles/default. A site's own profile wins over both. Each rule brings its
# threads, memory and time, and docs/cluster.md says how to change them.
executor: slurm
jobs: 20
local-cores: 1
latency-wait: 60
slurm-pass-command-as-script: true  # for a $ in a path
slurm-requeue: true
retries: 100  # each time limit takes one; slurm.py gives up sooner on a step that gets no further
