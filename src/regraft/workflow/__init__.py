"""Plans the graph of steps, and runs it through Snakemake. Nothing here imports torch at its start."""
