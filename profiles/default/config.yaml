# Snakemake reads this folder because it stands beside the Snakefile, and `regraft run` passes it on.
# Keys decide what is stale, and each step locks its own folder and writes it atomically. Snakemake's own
# bookkeeping would only add reruns, and locks and marks that outlive a kill.
rerun-triggers: mtime
nolock: true
ignore-incomplete: true
keep-incomplete: true
scheduler: greedy
