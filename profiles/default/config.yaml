# Snakemake reads this folder because it stands beside the Snakefile, and `regraft run` passes it on as flags.
cores: all
# Keys decide what is stale, and each step locks its own folder and writes it atomically. Snakemake's own
# bookkeeping would only add reruns, and locks and marks that outlive a kill.
rerun-triggers: mtime
nolock: true
ignore-incomplete: true
keep-incomplete: true
drop-metadata: true
scheduler: greedy
