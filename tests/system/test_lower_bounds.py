"""regraft works with the oldest release of each dependency that pyproject.toml admits."""

import os
import subprocess
import tomllib
import venv

import pytest
import torch
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from regraft import PIPELINE
from runs import read_record

IMPORT_ALL = """
import importlib, pkgutil, datasets, regraft
for module in pkgutil.walk_packages(regraft.__path__, "regraft."):
    if module.name != "regraft.__main__":
        importlib.import_module(module.name)
"""


def oldest_releases():
    """torch stays at the release in use, and the GPU's library is left out: each would be a large download."""
    project = tomllib.loads((PIPELINE / "pyproject.toml").read_text())["project"]
    del project["optional-dependencies"]["gpu"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            [bound] = [part.version for part in requirement.specifier if part.operator == ">="]
            release = Version(torch.__version__).public if requirement.name == "torch" else bound
            requirement.specifier = SpecifierSet(f"=={release}")
            yield str(requirement)


@pytest.mark.network
def test_the_oldest_releases_install_together_train_and_translate(parents, toy, tmp_path):
    def python(*arguments, text=""):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [tmp_path / "env" / "bin" / "python", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    venv.create(tmp_path / "env", with_pip=True)
    python("-m", "pip", "install", "--quiet", "--no-compile", PIPELINE, *oldest_releases())
    python("-c", IMPORT_ALL)
    python(
        *("-m", "regraft", "run", "--train", toy, "--parent", parents["t5"], "data.source_lang=en"),
        *("data.target_lang=el", "train.max_steps=2", "train.lora_rank=2", "train.tensorboard=true"),
        "evaluate.max_length=5",
    )
    experiment = tmp_path / "results" / "experiments" / "en-el"
    assert read_record(experiment / "metrics.json")["train"]["steps"] == 2
    translated = python("-m", "regraft", "translate", experiment, "--raw", text=(experiment / "test.src").read_text())
    assert translated == (experiment / "test.hyp").read_text()
