"""The steps in the environment that Snakemake builds from `envs/`. `make test-conda` needs `conda` on the path."""

import os
import subprocess

import pytest

from runs import finish, read_record, start

pytestmark = pytest.mark.conda


def test_the_steps_run_in_snakemakes_conda_environment(parents, toy, tmp_path):
    settings = "data.source_lang=en", "data.target_lang=el", "train.max_steps=2", "evaluate.max_length=4"
    command = "run", "--train", toy, "--parent", parents["t5"], *settings, "--", "--sdm", "conda"
    # The steps import, and so compile, a small part of what pip installs.
    finish(start("regraft", *command, cwd=tmp_path, PATH=os.environ["PATH"], PIP_COMPILE="0"))
    [python] = tmp_path.glob(".snakemake/conda/*/bin/python")
    version = subprocess.check_output([python, "--version"], text=True).split()[1]
    steps = read_record(tmp_path / "results" / "experiments" / "en-el" / "provenance.json")["steps"]
    # regraft itself is not installed there, which tells that environment from the tests' own.
    for step in ("corpus", "train", "score"):
        assert steps[step]["packages"]["python"] == version
        assert "regraft" not in steps[step]["packages"]
