"""Lets tests share finished steps. A test module gets the fixture with `pytest_plugins = ["sharing"]`."""

from functools import partial

import pytest


@pytest.fixture
def run_shared(run_steps, tmp_path_factory):
    """Run steps in a results folder in which earlier tests may have finished some of them."""
    return partial(run_steps, results=tmp_path_factory.getbasetemp() / "shared-results")
