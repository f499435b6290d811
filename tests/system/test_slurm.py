"""The workflow on real Slurm. `make test-slurm` starts the cluster."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file
from test_generation import learnt, write_text  # noqa: F401

from regraft import PIPELINE, SNAKEFILE
from regraft.workflow.catalog import KINDS
from runs import AWKWARD, finish, read_record, read_until, start
from stock import lines, translate
from toy import toy_pairs, write_lines

pytestmark = pytest.mark.slurm

SETTINGS = [
    *("data.source_lang=en", "data.target_lang=el", "data.test_size=7", "evaluate.max_length=9", "evaluate.beam=1"),
    *("train.batch_tokens=128", "train.dropout=0", "train.precision=fp32", "train.checkpoint_steps=1000"),
    *("train.patience=null", "slurm.gpu_partition=gpu", "evaluate.max_tokens=10"),
    *("parent.prefix=go: ", "baselines.parent=false", "vocab.size=8000"),  # the parent is probed, and no more
    *("train.label_smoothing=0", "train.embedding_factor=1", "train.adam_beta1=0.9"),  # rounding errors stay small
]
UNUSED = {"fetch", "monolingual", "denoising", "generate"}
QUICKLY = [
    *("--slurm-status-command", "squeue", "--slurm-no-account", "--slurm-init-seconds-before-status-checks", "1"),
    *("--seconds-between-status-checks", "1", "--latency-wait", "3"),
    *("--set-threads", *(f"{step}=1" for step in KINDS)),
]


def launch(folder, *overrides, flags=(), **variables):
    arguments = "--train", "toy", "--parent", "parent", *SETTINGS, *overrides, "--", *QUICKLY, *flags
    return start("regraft", "run", "--slurm", *arguments, cwd=folder, **variables)


def jobs(*options):
    """Each as its id, rule, state, nodes, partition and GPUs."""
    listed = subprocess.check_output(
        ["squeue", "--noheader", "--sort=i", "--format=%i %k %T %D %P %b", *options], text=True
    )
    return [re.sub(r"rule_([a-z]+)\S*", r"\1", line).split() for line in listed.splitlines()]


@pytest.fixture(autouse=True)
def steady_polling(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PIPELINE / "tests" / "support" / "steady_polling"), prepend=os.pathsep)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, parents):
    folder = tmp_path_factory.mktemp("slurm") / AWKWARD
    shutil.copytree(parents["t5"], folder / "parent")
    write_lines(folder / "toy", toy_pairs(400))
    return folder


def test_a_training_on_two_nodes_is_warned_resubmitted_and_finished(folder, run_steps):
    training = "train.max_steps=120", "train.lr=auto", "train.max_trials=2", "train.trial_steps=2"
    process = launch(folder, "train.nodes=2", *training)
    output = read_until(process, "update 10/120")
    [[job, *_]] = jobs()
    subprocess.run(["scancel", "--signal=URG", job], check=True)
    output += finish(process)

    assert "on 2 ranks" in output
    [stopped] = re.findall(r"saved and stopped after update (\d+)", output)
    assert f"resuming after update {stopped}" in output
    submitted = [job[1:] for job in jobs("--states=all")]
    assert {job[0] for job in submitted} == KINDS.keys() - UNUSED
    assert [job[1:] for job in submitted if job[0] == "train"] == [
        ["FAILED", "2", "gpu", "gres:gpu:1"],
        ["COMPLETED", "2", "gpu", "gres:gpu:1"],
    ]
    assert ["trials", "COMPLETED", "2", "gpu", "gres:gpu:1"] in submitted
    assert ["corpus", "COMPLETED", "1", "main", "N/A"] in submitted

    experiment = folder / "results" / "experiments" / "en-el"
    assert translate(experiment / "model", lines(experiment / "test.src")) == lines(experiment / "test.hyp")
    alone = run_steps("train", *SETTINGS, *training, train=folder / "toy")["train"]
    assert read_record(experiment / "metrics.json")["train"]["pairs"] == read_record(alone / "stats.json")["pairs"]
    torch.testing.assert_close(
        *(load_file(place / "model" / "model.safetensors") for place in (experiment, alone)), rtol=0, atol=0.02
    )


def test_two_nodes_share_a_back_translation_and_give_the_pairs_of_one_process(folder, run_steps, learnt, tmp_path):  # noqa: F811
    text = write_text(tmp_path / "mono", [target for _, target in toy_pairs(2900, seed=5)])
    back = f"data.monolingual={text}", f"backtranslate.model={learnt['experiment']}", "generate.max_length=12"
    finish(launch(folder, *back, "train.nodes=2", flags=("--until", "generate")))

    assert jobs("--states=all")[-1][1:] == ["generate", "COMPLETED", "2", "gpu", "gres:gpu:1"]
    [shared] = folder.glob("results/steps/generate/*")
    assert len(list((shared / "checkpoints").iterdir())) == 3
    alone = run_steps("generate_round1", *SETTINGS, *back, train=folder / "toy")["generate_round1"]
    assert (shared / "train.jsonl").read_bytes() == (alone / "train.jsonl").read_bytes()


def test_ending_the_launcher_cancels_its_job_which_saves_first(folder):
    process = launch(folder, "train.max_steps=100000", "train.devices=2")
    read_until(process, "update 10/100000")
    assert [job[3:] for job in jobs()] == [["1", "gpu", "gres:gpu:2"]]
    process.send_signal(signal.SIGTERM)
    finish(process, code=130)
    deadline = time.monotonic() + 60
    while jobs() and time.monotonic() < deadline:
        time.sleep(0.5)
    assert not jobs()
    assert any(
        re.search(r"saved and stopped after update \d+ of 100000", log.read_text())
        for log in folder.glob("results/steps/train/*/log")
    )


@pytest.mark.parametrize("program", ["sbatch", "squeue"])
def test_ctrl_c_cancels_a_job_while_slurm_is_slow_to_answer(folder, tmp_path, program):
    """The program does its work and then hangs, once. The job is held, so it cannot end by itself."""
    waiting, slow = tmp_path / "waiting", tmp_path / program
    slow.write_text(f'#!/bin/sh\n{shutil.which(program)} "$@"\nmkdir {waiting} || exit 0\nexec sleep 600\n')
    slow.chmod(0o755)
    held = "--until", "corpus", "--default-resources", "slurm_extra='--hold'"
    process = launch(folder, "data.split_seed=77", flags=held, PATH=f"{tmp_path}:{os.defpath}")
    while not waiting.exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.1)
    [[job, *_]] = jobs()
    process.send_signal(signal.SIGINT)
    finish(process, code=130)
    assert jobs("--states=all", f"--jobs={job}", "--format=%T") == [["CANCELLED"]]


def test_a_step_that_reports_an_error_is_not_submitted_again(folder, monkeypatch):
    (environment := folder.parent / AWKWARD.replace(" ", "")).symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(environment / "bin" / "python"))
    before = len(jobs("--states=all"))
    assert "too few to take" in finish(launch(folder, "data.dev_size=1000"), code=1)
    assert [job[1] for job in jobs("--states=all")[before:]].count("corpus") == 1


@pytest.mark.parametrize("command", ["snakemake", "regraft"])
def test_a_sites_profile_holds(folder, command):
    (site := folder.parent / f"site-{command}").mkdir()
    profile = {
        **{"executor": "slurm", "jobs": 2, "latency-wait": 3, "seconds-between-status-checks": 1},
        **{"slurm-status-command": "squeue", "slurm-no-account": True, "slurm-init-seconds-before-status-checks": 1},
        "slurm-pass-command-as-script": True,
        "default-resources": {"slurm_partition": "gpu", "slurm_extra": "'--nice=7'"},
        "set-resources": {"corpus": {"runtime": 7, "mem_mb": 1234}},
        "set-threads": {"corpus": 3},
    }
    (site / "config.yaml").write_text(json.dumps(profile))
    overrides = [*SETTINGS, "data.train=toy", "parent.model=parent", f"data.split_seed={len(command)}"]
    flags = "--profile", site, "--until", "corpus"
    if command == "regraft":
        finish(start("regraft", "run", "--slurm", *overrides, "--", *flags, cwd=folder))
    else:
        finish(
            start("snakemake", "-s", SNAKEFILE, *flags, "--config", f"overrides={shlex.join(overrides)}", cwd=folder)
        )
    assert jobs("--states=all", "--format=%k %T %P %l %m %C %y")[-1] == [
        "corpus",
        "COMPLETED",
        "gpu",
        "7:00",
        "1234M",
        "3",
        "7",
    ]
