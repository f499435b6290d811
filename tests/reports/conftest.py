import shutil
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path):
    """A results folder with the text files of experiments that earlier releases wrote, named by their commit.

    Each trained a tiny model on a toy task. `stats` has the `stats.json` of two of their steps.
    """
    return shutil.copytree(Path(__file__).with_name("released"), tmp_path / "released")
