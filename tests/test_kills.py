"""Whole runs that are killed or interrupted, and then started again with the same command."""

import os
import random
import re
import shutil
import signal
import time

import pytest

from runs import AWKWARD, finish, left_behind, read_until, start
from toy import toy_pairs, write_lines

pytestmark = pytest.mark.slow

SETTINGS = [
    *("--train", "toy", "--parent", "parent", "data.source_lang=en", "data.target_lang=el", "train.precision=fp32"),
    *("train.batch_tokens=128", "train.dropout=0.2", "train.epochs=12", "train.checkpoint_steps=13"),
    *("train.log_steps=1", "evaluate.max_length=6"),
]
"""An epoch has 13 updates."""


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # CUDA's sums are not repeatable


@pytest.fixture(scope="module")
def folder(tmp_path_factory, parents):
    folder = tmp_path_factory.mktemp("kills") / AWKWARD
    shutil.copytree(parents["t5"], folder / "parent")
    write_lines(folder / "toy", toy_pairs(400))
    return folder


def launch(folder, *arguments):
    return start("regraft", "run", *SETTINGS, *arguments, cwd=folder)


def kill(process, folder):
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert not left_behind(folder, 5)


def wait_for(process, folder, pattern, old=()):
    while not set(folder.glob(pattern)) - set(old):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.001)


def published(folder):
    experiment = folder / "experiments" / "en-el"
    return {
        name: (experiment / name).read_bytes()
        for name in ("model/model.safetensors", "test.hyp", "ctranslate2/model.bin")
    }


def test_kills_in_every_step_leave_the_result_of_an_unbroken_run(folder):
    finish(launch(folder, "--results", "unbroken"))
    dice, steps = random.Random(0), folder / "results" / "steps"

    def kill_inside(*names):
        for name in names:
            process = launch(folder)
            wait_for(process, steps, f"{name}/*/log")
            time.sleep(dice.uniform(0, 0.02))
            kill(process, folder)

    kill_inside("corpus", "vocab", "tokenize")
    for moment in ("update 13/", f"update {dice.randint(15, 25)}/", f"update {dice.randint(30, 70)}/"):
        read_until(process := launch(folder), moment)
        kill(process, folder)
    read_until(process := launch(folder), "update 80/")
    wait_for(process, steps, "train/*/checkpoints/.draft/*")
    kill(process, folder)
    kill_inside("evaluate", "report")
    finish(launch(folder))
    assert published(folder / "results") == published(folder / "unbroken")


@pytest.mark.parametrize("devices", [1, 2])
def test_ctrl_c_saves_and_a_kill_leaves_no_rank_behind(folder, devices):
    settings = "train.max_steps=100000", "train.patience=null", f"train.devices={devices}", f"seed={devices}"
    read_until(process := launch(folder, *settings), "update 3/")
    os.killpg(process.pid, signal.SIGINT)
    process.wait()
    assert not left_behind(folder)
    [stopped] = re.findall(r"saved and stopped after update (\d+)", finish(process, code=130))
    read_until(process := launch(folder, *settings), f"resuming after update {stopped}")
    kill(process, folder)
