"""Fixtures that let tests share finished steps, and call the train step on them without planning a workflow."""

import inspect
import io
import logging
import os
from contextlib import chdir
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest
import torch
from rank_entry import call_test_function
from safetensors.torch import load_file

from regraft.config.schema import MixConfig, TrainConfig
from regraft.steps.train import train
from regraft.workflow.launch import Job
from regraft.workflow.torchrun import run_on_ranks

_COMPUTED = {}


@pytest.fixture
def once():
    """Compute a value in the first test that asks for it, where a fixture of wider scope could not use `run_steps`."""

    def once(key, compute):
        if key not in _COMPUTED:
            _COMPUTED[key] = compute()
        return _COMPUTED[key]

    return once


@pytest.fixture
def shared_steps(run_steps, once, parents, tmp_path_factory):
    """Run steps in a results folder that all tests share. A test must not change it, or mock what is written there."""
    results = once("results", lambda: tmp_path_factory.mktemp("shared"))

    def shared_steps(last, *overrides, kind="t5"):
        return once((last, overrides, kind), lambda: run_steps(last, *overrides, parent=parents[kind], results=results))

    return shared_steps


@dataclass
class Training:
    """Calls the train step in `folder`. Each further `run` resumes from the checkpoints there."""

    cfg: TrainConfig
    inputs: dict[str, Path]
    folder: Path
    stats: Any = None
    messages: io.StringIO = field(default_factory=io.StringIO)

    def run(self, **changed_arguments):
        arguments = {"seed": 1, "mix": MixConfig(), "weights": [], "loss_weights": []}
        arguments |= {name: self.inputs[name] for name in ("remap", "tokenize")}
        if self.cfg.best_by == "chrf":
            arguments["corpus"] = self.inputs["corpus"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(logging.getLogger("regraft"), "handlers", [logging.StreamHandler(self.messages)])
            logging.getLogger("regraft").setLevel(logging.DEBUG)
            self.stats = train(self.cfg, folder=self.folder, out=self.folder / "out", **arguments | changed_arguments)
        return self

    @property
    def log(self):
        return self.messages.getvalue()

    @property
    def parameters(self):
        return saved_parameters(self.folder / "out")


@pytest.fixture
def training(shared_steps, once, configure, tmp_path_factory, monkeypatch):
    """Set up a `Training` of the toy task from a parent of some `kind`, with the given `train` settings."""
    defaults = once("train defaults", lambda: configure().train)

    def training(kind="t5", **settings):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # CUDA's sums are not repeatable
        inputs = shared_steps("train", "train.max_steps=0", kind=kind)
        return Training(replace(defaults, **settings), inputs, tmp_path_factory.mktemp("training"))

    return training


@pytest.fixture
def on_ranks(tmp_path, monkeypatch):
    """Call a test module's function as a step on each of several ranks, and return the first rank's result."""

    def on_ranks(function, devices, **arguments):
        for file in __file__, inspect.getfile(function):
            monkeypatch.setenv("PYTHONPATH", str(Path(file).parent), prepend=os.pathsep)
        (out := tmp_path / "step" / "draft").mkdir(parents=True, exist_ok=True)
        nothing = {"hashed_settings": {}, "inputs": {}, "files": {}}
        task = {"function": f"{function.__module__}:{function.__name__}", "arguments": arguments}
        job = Job(step="test", key="", folder="step", settings=task, devices=devices, **nothing)
        with chdir(tmp_path):
            return run_on_ranks(call_test_function, job, tmp_path, out)

    return on_ranks


def saved_parameters(step_folder):
    return load_file(step_folder / "model" / "model.safetensors")


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def interrupt(monkeypatch, owner, name, calls):
    """Make a function raise KeyboardInterrupt after so many calls, once."""
    real, left = getattr(owner, name), iter(range(calls))

    def wrapped(*arguments):
        if next(left, None) is None:
            monkeypatch.setattr(owner, name, real)
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(owner, name, wrapped)
