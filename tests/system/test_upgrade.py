"""A results folder that a released regraft wrote, opened by this one."""

import io
import os
import re
import signal
import subprocess
import tarfile

import pytest
import torch

from regraft import PIPELINE
from regraft.cli.main import main
from regraft.workflow.resume import resumed
from runs import finish, finished_steps, read_record, read_until, restoring_signals_and_logs, run_here, snapshot, start
from stock import lines
from trainings import same, saved_parameters

RELEASES = ["defb815", "113f38e"]
"""The commits that fixed a stored format."""

pytestmark = pytest.mark.slow


@pytest.fixture(params=RELEASES)
def released_source(request, tmp_path):
    if not (PIPELINE / ".git").exists():
        pytest.skip("the released code comes from git's history")
    archive = subprocess.check_output(["git", "archive", request.param], cwd=PIPELINE)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(tmp_path / "released", filter="data")
    return str(tmp_path / "released" / "src")


@pytest.fixture
def regraft(tmp_path, monkeypatch, capsys):
    """Run one of today's commands in this process, and return what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    def regraft(*arguments):
        with restoring_signals_and_logs():
            status = main(list(map(str, arguments)))
        output = "".join(capsys.readouterr())
        assert status == 0, output
        return output

    return regraft


def test_results_open_and_a_stopped_training_resumes(released_source, regraft, run_steps, parents, toy, tmp_path):
    results = tmp_path / "results"
    settings = [
        *("--train", toy, "--parent", parents["t5"], "data.source_lang=en", "data.target_lang=el"),
        *("train.max_steps=60", "train.batch_tokens=128", "train.dropout=0.2", "train.precision=fp32"),
        *("train.patience=null", "evaluate.max_length=6", "baselines.remapped=true"),
    ]

    def run(*arguments, **variables):
        return start("regraft", "run", *arguments, cwd=tmp_path, CUDA_VISIBLE_DEVICES="", **variables)

    # A setting that changes the key and not the weights gives an unbroken run to compare with.
    finished, stopped = ["name=finished", "train.validate_steps=60"], ["name=stopped", "train.validate_steps=61"]
    finish(run(*settings, *finished, PYTHONPATH=released_source))
    read_until(process := run(*settings, *stopped, PYTHONPATH=released_source), "update 20/60")
    os.killpg(process.pid, signal.SIGINT)
    [update] = re.findall(r"saved and stopped after update (\d+)", finish(process, code=130))

    old, new = results / "experiments" / "finished", results / "experiments" / "stopped"
    published = snapshot(old)
    place = rf"update {update}|\d0/60"  # the first release recorded no progress but its checkpoints
    assert re.search(rf"finished +finished +\d.*\nstopped +stopped in train \(({place})\)", regraft("list"))
    regraft("free", "--yes")
    regraft("translate", "finished", old / "test.src", "-o", "translated.txt", "--raw")
    assert lines(tmp_path / "translated.txt") == lines(old / "test.hyp")
    assert "loss" in regraft("score", "finished", toy, "--source-lang=en", "--target-lang=el")

    # The keys have changed since, so the same command means a new run, and names the way to finish the old one.
    [key] = re.findall(r"regraft run --resume (\w+)", regraft("run", *settings, *stopped, "-n"))
    assert f"resuming after update {update}" in finish(run("--resume", key))
    assert (new / "model" / "model.safetensors").read_bytes() == (old / "model" / "model.safetensors").read_bytes()
    before, after = (read_record(experiment / "metrics.json") for experiment in (old, new))
    assert before.keys() <= after.keys()
    for entry in ("tests", "corpus", "outputs"):
        assert after[entry] == before[entry]
    for earlier, later in (before, after), (before["baselines"]["remapped"], after["baselines"]["remapped"]):
        assert earlier["test"].pop("real_text", {}).items() <= later["test"]["real_text"].items()
        assert earlier["test"].items() <= later["test"].items()
    assert "may be chance" in regraft("compare", "finished", "stopped")
    assert snapshot(old) == published

    # A finished run is scored again under another name, and not trained again.
    counts = finished_steps(results)
    run_here(resumed(before["steps"]["report"], ["name=renamed"], results), results)
    assert {step.parent.name for step in finished_steps(results) - counts} == {"evaluate", "score", "export", "report"}

    child = run_steps("parent", "parent.experiment=finished", "name=child", parent=None)
    assert same(saved_parameters(child["parent"]), saved_parameters(old))

    # A run under its name keeps the released result.
    files = {path.relative_to(old): path.read_bytes() for path in old.rglob("*") if path.is_file()}
    assert "is kept as finished-earlier-1" in regraft("run", *settings, *finished, "train.max_steps=0", "-n")
    run_steps("report", "name=finished", "train.max_steps=0", "evaluate.max_length=6", "export.enabled=false")
    regraft("free", "--yes")
    assert files == {name: (old.with_name("finished-earlier-1") / name).read_bytes() for name in files}
