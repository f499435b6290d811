"""Whole runs that are killed or interrupted, and then started again with the same command."""

import os
import random
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from runs import AWKWARD, finish, left_behind, read_until, run_ahead, start
from toy import toy_pairs, write_lines

pytestmark = pytest.mark.slow

SETTINGS = [
    *("data.train=toy", "parent.model=parent", "data.source_lang=en", "data.target_lang=el", "train.precision=fp32"),
    *("train.batch_tokens=128", "train.dropout=0.2", "train.epochs=12", "train.checkpoint_steps=13"),
    *("train.log_steps=1", "evaluate.max_length=6"),
]
"""An epoch has 13 updates."""


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # CUDA's sums are not repeatable


@pytest.fixture
def folder(tmp_path, parents):
    """All that a training needs is finished here."""
    folder = tmp_path / AWKWARD
    shutil.copytree(parents["t5"], folder / "parent")
    write_lines(folder / "toy", toy_pairs(400))
    run_ahead(folder, SETTINGS, "remap", "tokenize")
    return folder


def launch(folder, *arguments):
    return start("regraft", "run", *SETTINGS, *arguments, cwd=folder)


def kill(process, folder):
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert not left_behind(folder, 5)


def wait_for(process, folder, pattern):
    while not any(folder.glob(pattern)):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.001)


def published(folder):
    experiment = folder / "experiments" / "en-el"
    return {
        name: (experiment / name).read_bytes()
        for name in ("model/model.safetensors", "test.hyp", "ctranslate2/model.bin")
    }


def test_kills_in_every_step_leave_the_result_of_an_unbroken_run(folder):
    (folder / "results").rename(folder / "unbroken")
    finish(launch(folder, "--results", "unbroken"))
    rng, steps = random.Random(0), folder / "results" / "steps"

    def kill_inside(*names):
        for name in names:
            process = launch(folder)
            wait_for(process, steps, f"{name}/*/log")
            time.sleep(rng.uniform(0, 0.02))
            kill(process, folder)

    kill_inside("corpus", "vocab", "tokenize")
    for moment in ("update 13/", f"update {rng.randint(15, 25)}/", f"update {rng.randint(30, 70)}/"):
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
    settings = "train.max_steps=100000", "train.patience=null", f"train.devices={devices}"
    read_until(process := launch(folder, *settings), "update 3/")
    os.killpg(process.pid, signal.SIGINT)
    process.wait()
    assert not left_behind(folder)
    [stopped] = re.findall(r"saved and stopped after update (\d+)", finish(process, code=130))
    read_until(process := launch(folder, *settings), f"resuming after update {stopped}")
    kill(process, folder)


def test_two_launches_at_once_resume_a_killed_run_and_repeat_no_work(folder):
    settings = "train.max_steps=400", "train.patience=null", "export.enabled=false"
    read_until(process := launch(folder, *settings), "update 110/400")
    kill(process, folder)
    launches = [launch(folder, *settings), launch(folder, *settings)]
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(finish, launches))
    both = "".join(outputs)
    assert both.count("resuming after update") == both.count("update 400/400, dev loss") == 1
    assert "update 90/400" not in both
    assert "waiting for another run" in both
    assert all("chrF" in output for output in outputs)


def test_a_step_that_is_killed_alone_is_said_to_be(folder):
    process = launch(folder, "train.max_steps=100000", "train.patience=null")
    read_until(process, "update 3/")
    [step] = [each for each in psutil.Process(process.pid).children(recursive=True) if each.name() == "run_train.py"]
    step.kill()
    assert "a step was killed. If memory ran out" in finish(process, code=1)
