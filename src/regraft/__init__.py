"""Move a trained translation model to a new language or domain.

The public API is `SNAKEFILE` and the module `regraft.translate`.
"""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent  # a conda environment imports it through a link

PIPELINE = PACKAGE / "pipeline" if (PACKAGE / "pipeline").is_dir() else PACKAGE.parents[1]
"""The folder of the Snakefile and `config/`: inside the package in a wheel, and the root in a checkout."""
SNAKEFILE = str(PIPELINE / "Snakefile")
"""What a `module` in another Snakemake workflow names as its `snakefile`."""
