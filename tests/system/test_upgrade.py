"""A results folder that a released regraft wrote, opened by this one."""

import io
import os
import re
import signal
import subprocess
import tarfile

import pytest

from regraft import PIPELINE
from regraft.translate import Translator
from runs import finish, finished_steps, read_record, read_until, snapshot, start
from stock import lines

RELEASES = ["defb815"]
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


def test_finished_experiments_stay_and_a_stopped_training_resumes(released_source, parents, toy, tmp_path):
    results = tmp_path / "results"
    settings = [
        *("--train", toy, "--parent", parents["t5"], "data.source_lang=en", "data.target_lang=el"),
        *("train.max_steps=150", "train.batch_tokens=128", "train.dropout=0.2", "train.precision=fp32"),
        *("train.patience=null", "evaluate.max_length=6", "baselines.remapped=true"),
    ]

    def regraft(*arguments, **variables):
        return start("regraft", *arguments, cwd=tmp_path, CUDA_VISIBLE_DEVICES="", **variables)

    # A setting that changes the key and not the weights gives an unbroken run to compare with.
    finished, stopped = ["name=finished", "train.validate_steps=150"], ["name=stopped", "train.validate_steps=151"]
    finish(regraft("run", *settings, *finished, PYTHONPATH=released_source))
    read_until(process := regraft("run", *settings, *stopped, PYTHONPATH=released_source), "update 20/150")
    os.killpg(process.pid, signal.SIGINT)
    [update] = re.findall(r"saved and stopped after update (\d+)", finish(process, code=130))
    assert not (results / "steps" / "score").exists()

    old, new = results / "experiments" / "finished", results / "experiments" / "stopped"
    published = snapshot(old)
    assert re.search(
        rf"finished +finished +\d.*\nstopped +stopped in train \(update {update}\)", finish(regraft("list"))
    )
    finish(regraft("free", "--yes"))
    assert Translator(old, raw=True).translate(lines(old / "test.src")) == lines(old / "test.hyp")

    # The readers have been mended since, so the same command means a new run, and names the way to finish the old one.
    [key] = re.findall(r"regraft run --resume (\w+)", finish(regraft("run", *settings, *stopped, "-n")))
    assert f"resuming after update {update}" in finish(regraft("run", "--resume", key))
    assert (new / "model" / "model.safetensors").read_bytes() == (old / "model" / "model.safetensors").read_bytes()
    before, after = (read_record(experiment / "metrics.json") for experiment in (old, new))
    assert before.keys() <= after.keys()
    for entry in ("tests", "corpus", "outputs"):
        assert after[entry] == before[entry]
    assert before["test"].items() <= after["test"].items()
    assert before["baselines"]["remapped"]["test"].items() <= after["baselines"]["remapped"]["test"].items()
    assert "may be chance" in finish(regraft("compare", "finished", "stopped"))
    assert snapshot(old) == published

    # The released translations are decoded and scored again, and nothing is trained.
    counts = finished_steps(results)
    finish(regraft("run", "--resume", before["steps"]["report"], "name=renamed"))
    assert {step.parent.name for step in finished_steps(results) - counts} == {"evaluate", "score", "report"}

    # A run under its name keeps the released result.
    files = {path.relative_to(old): path.read_bytes() for path in old.rglob("*") if path.is_file()}
    assert "is kept as finished-earlier-1" in finish(regraft("run", *settings, *finished, "train.max_steps=0"))
    finish(regraft("free", "--yes"))
    assert files == {name: (old.with_name("finished-earlier-1") / name).read_bytes() for name in files}
