"""Move a trained translation model to a new language or domain. The modules here are not a public API."""

from pathlib import Path

_package = Path(__file__).parent

PIPELINE = _package / "pipeline" if (_package / "pipeline").is_dir() else _package.parents[1]
"""The folder of the Snakefile and `config/`: inside the package in a wheel, and the root in a checkout."""
