"""The whole pipeline through real Snakemake. The tests share one trained experiment."""

import os
import re
import shlex
import shutil
import signal
from types import SimpleNamespace

import pytest
import sacrebleu

from regraft import PIPELINE
from runs import AWKWARD, finish, read_record, start
from stock import lines, translate
from toy import toy_pairs, write_lines

SETTINGS = [
    "data.source_lang=en",
    "data.target_lang=el",
    "parent.prefix=${go}: ",
    "train.max_steps=400",
    "train.batch_tokens=256",
    "train.lr=0.03",
    "train.dropout=0",
    "train.precision=fp32",
    "evaluate.max_length=12",
]


def launch(folder, *arguments):
    flags = ["--train", "data/toy", "--parent", "parent"]
    return start("regraft", "run", *SETTINGS[:3], *flags, *SETTINGS[3:], *arguments, cwd=folder)


def stamps(folder):
    return {path: path.read_bytes().count(b"finished in") for path in folder.glob("results/steps/*/*/log")}


def rerun(folder, *arguments):
    """The names of the steps that a run did work in."""
    before = stamps(folder)
    finish(launch(folder, *arguments))
    return {path.parts[-3] for path, _ in stamps(folder).items() - before.items()}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, parents):
    """Killed during training, and then finished by two launches at once."""
    folder = tmp_path_factory.mktemp("workflow") / AWKWARD
    (folder / "data").mkdir(parents=True)
    write_lines(folder / "data" / "toy", toy_pairs(1500))
    shutil.copytree(parents["t5"], folder / "parent")

    with launch(folder) as first:
        before = []
        for line in first.stdout:
            before.append(line)
            if "update 110/400" in line:
                os.killpg(first.pid, signal.SIGKILL)
    assert first.returncode == -signal.SIGKILL, "".join(before)
    launches = [launch(folder), launch(folder)]
    outputs = [finish(process) for process in launches]
    return SimpleNamespace(folder=folder, outputs=outputs, experiment=folder / "results" / "experiments" / "en-el")


@pytest.fixture
def copied(trained, tmp_path):
    """Results and data in another place, with new modification times and no `.snakemake`."""
    ignore = shutil.ignore_patterns(".snakemake")
    return shutil.copytree(trained.folder, tmp_path / "copy", ignore=ignore, copy_function=shutil.copy)


def test_the_child_learns_the_task(trained):
    metrics = read_record(trained.experiment / "metrics.json")
    outputs, references = lines(trained.experiment / "test.hyp"), lines(trained.experiment / "test.ref")
    assert metrics["test"]["chrf"] == sacrebleu.corpus_chrf(outputs, [references]).score > 90
    assert metrics["test"]["exact_match"] > 75
    for output in trained.outputs:
        assert f"chrF {metrics['test']['chrf']:.1f}" in output
        assert f"output     {outputs[0]}" in output
        assert str(trained.experiment / "model") in output


def test_a_kill_and_a_second_launch_repeat_no_work(trained):
    both = "".join(trained.outputs)
    assert both.count("resuming after update") == both.count("update 400/400, dev loss") == 1
    assert "update 90/400" not in both
    assert "waiting for another run" in both


def test_stock_transformers_gives_the_same_outputs(trained):
    sources, outputs = lines(trained.experiment / "test.src"), lines(trained.experiment / "test.hyp")
    assert translate(trained.experiment / "model", sources) == outputs


def test_the_launcher_works_from_a_folder_with_brackets(copied, monkeypatch):
    for part in ("src", "config", "profiles", "workflow"):
        shutil.copytree(PIPELINE / part, copied / AWKWARD / part)
    shutil.copy(PIPELINE / "Snakefile", copied / AWKWARD)
    monkeypatch.setenv("PYTHONPATH", str(copied / AWKWARD / "src"))
    assert rerun(copied, "name=other") == {"report"}

    (copied / AWKWARD / "Snakefile").write_text("")
    assert "No rule to produce" in finish(launch(copied, "name=third"), code=1)


def test_what_reruns_and_what_does_not(copied):
    assert rerun(copied) == set()
    assert rerun(copied, "train.max_tokens=64", "train.checkpoint_steps=7") == set()
    assert rerun(copied, "evaluate.beam=1") == {"evaluate", "report"}
    assert rerun(copied) == {"report"}  # only to put the first model back under the experiment's name

    with (copied / "data" / "toy.el").open("a") as file:
        file.write(" ")
    before = sorted(copied.glob("results/steps/*/*"))
    planned = [line.split()[0] for line in finish(launch(copied, "-n")).splitlines()]
    assert planned == ["corpus", "vocab", "remap", "tokenize", "train", "evaluate", "export", "report"]
    assert sorted(copied.glob("results/steps/*/*")) == before


def test_a_deleted_output_is_made_again_and_nothing_after_it(copied):
    next(copied.glob("results/steps/corpus/*/dev.jsonl")).unlink()
    shutil.rmtree(copied / "results" / "experiments")
    assert rerun(copied) == {"corpus", "report"}


def test_snakemake_alone_shares_the_plan(copied):
    def snakemake(*overrides):
        overrides = shlex.join([*SETTINGS, *overrides, "data.train=data/toy", "parent.model=parent"])
        return start(
            "snakemake", "-s", PIPELINE / "Snakefile", "-c", 2, "--config", f"overrides={overrides}", cwd=copied
        )

    assert "Nothing to be done" in finish(snakemake())
    assert str(copied / "results" / "experiments" / "a {b}" / "model") in finish(snakemake("name=a {b}"))
    assert "Did you mean train.epochs?" in finish(snakemake("train.epoch=1"), code=1)


def test_bad_data_ends_the_run_with_its_message(copied):
    with (copied / "data" / "toy.el").open("a") as file:
        file.write("one more\n")
    output = finish(launch(copied), code=1)
    assert re.search(r"toy\.en has 1,500 lines and .*toy\.el has 1,501", output)
    assert len(output.splitlines()) <= 3
