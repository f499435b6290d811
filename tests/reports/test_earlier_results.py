"""A run under an existing name keeps the earlier result, until the user frees it by name."""

import itertools
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from regraft.base.storage import files_in, scratch
from regraft.cli import main
from regraft.reports.earlier import take_place
from regraft.workflow.plan import plan
from regraft.workflow.sweep_plan import launch_for
from runs import read_record, snapshot

QUICK = "train.max_steps=2", "evaluate.max_length=5", "export.enabled=false", "vocab.mode=keep"


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files_in(folder)}


def write_result(folder, key, **more):
    metrics = {"format": 1, "steps": {"train": key, "report": key}, "outputs": ["test.hyp"]}
    for name, text in {"metrics.json": json.dumps(metrics), "model/weights": key, "test.hyp": key, **more}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return contents(folder)


@pytest.fixture
def experiments(tmp_path):
    return tmp_path / "results" / "experiments"


@pytest.fixture
def publish(experiments):
    def publish(key):
        with scratch(experiments) as draft:
            write_result(draft, key)
            return take_place(draft, experiments / "a")

    return publish


@pytest.fixture
def command(tmp_path, capsys):
    def command(*arguments, status=0):
        capsys.readouterr()
        assert main([*map(str, arguments), "--results", str(tmp_path / "results")]) == status
        return "".join(capsys.readouterr())

    return command


def test_the_earlier_result_is_announced_kept_usable_and_freed_by_name(
    run_steps, configure, command, experiments, toy, parents
):
    results, earlier = experiments.parent, experiments / "en-el-earlier-1"
    first = run_steps("report", *QUICK)
    published, before = contents(experiments / "en-el"), snapshot(results)
    dry_run = [
        *("run", "-n", "--train", toy, "--parent", parents["t5"], "data.source_lang=en", "data.target_lang=el"),
        *("train.batch_tokens=128", "train.precision=fp32", *QUICK),
    ]
    assert "kept" not in command(*dry_run) + command(*dry_run, "seed=2", "name=other")
    assert "the earlier result is kept as en-el-earlier-1" in command(*dry_run, "seed=2")
    assert snapshot(results) == before

    second = run_steps("report", *QUICK, "seed=2")
    command("free", "--yes", "--unfinished")
    assert contents(earlier) == published
    assert all(folder.exists() for folder in first.values())
    assert re.search(r"en-el-earlier-1 +finished +\d", command("list"))
    assert "chrF" in command("compare", "en-el", earlier.name)
    child = plan(configure(f"parent.experiment={earlier.name}", parent=None), results)
    assert child["parent"].files["config.json"]["path"] == str(earlier / "model" / "config.json")

    assert "Did you mean en-el-earlier-1?" in command("free", "en-el-earlier", "--yes", status=2)
    with launch_for([child["report"]]).live(results):
        assert "still running needs en-el-earlier-1" in command("free", earlier.name, "--yes", status=2)
    assert "the model and the scores of en-el-earlier-1" in command("free", earlier.name)
    assert contents(earlier) == published
    (earlier / "test.mine.hyp").write_text("mine")
    assert "Your own files stay" in command("free", earlier.name, "--yes")
    assert contents(earlier) == {"test.mine.hyp": b"mine"}
    assert {folder for folder in first.values() if folder.exists()} == {*first.values()} & {*second.values()}
    assert earlier.name not in command("list") + (results / "report.csv").read_text()

    command("free", "en-el", "--yes")
    assert not list(results.glob("steps/*/*"))


def test_a_model_that_a_release_replaced_is_not_freed_without_a_name(run_steps, command, experiments):
    replaced = run_steps("report", *QUICK)
    run_steps("report", *QUICK, "seed=2")
    shutil.rmtree(experiments / "en-el-earlier-1")
    stats = read_record(replaced["report"] / "stats.json")
    del stats["earlier"]
    (replaced["report"] / "stats.json").write_text(json.dumps({"format": 1, **stats}))
    assert f"regraft run --resume {replaced['report'].name} name=NEW" in command("free", "--yes", "--unfinished")
    assert (replaced["train"] / "model").exists()
    run_steps("report", *QUICK, "name=old")
    assert "has no name" not in command("free", "old", "--yes")
    assert not replaced["train"].exists()


@pytest.mark.parametrize("file", ["model/weights", "model/LICENSE", "test.hyp"])
def test_an_edit_outlives_a_rerun_with_the_same_steps(publish, experiments, file):
    edited = write_result(experiments / "a", "1", **{file: "edited"})
    assert contents(publish("1")) == edited
    assert publish("1") is None
    assert sorted(path.name for path in experiments.iterdir()) == ["a", "a-earlier-1"]


def test_a_folder_that_the_user_made_loses_nothing(publish, experiments):
    (experiments / "a" / "plots").mkdir(parents=True)
    for name in ("plots/loss.svg", "config.yaml"):
        (experiments / "a" / name).write_text("mine")
    assert contents(publish("1")) == {"config.yaml": b"mine"}
    assert (experiments / "a" / "plots" / "loss.svg").exists()


@pytest.mark.parametrize("renames", range(3))
def test_a_kill_between_the_renames_loses_nothing(publish, experiments, monkeypatch, renames):
    old, counter = write_result(experiments / "a", "1"), itertools.count()
    (experiments / "a" / "notes.txt").write_text("mine")

    def dying(stock):
        def rename(*paths):
            if next(counter) == renames:
                raise KeyboardInterrupt
            return stock(*paths)

        return rename

    with monkeypatch.context() as patched, suppress(KeyboardInterrupt):
        patched.setattr(Path, "rename", dying(Path.rename))
        patched.setattr(shutil, "move", dying(shutil.move))
        publish("2")
        pytest.fail("it was not killed")
    publish("2")
    assert sorted(path.name for path in experiments.iterdir()) == ["a", "a-earlier-1"]
    assert old.items() <= contents(experiments / "a-earlier-1").items()
    assert (experiments / "a" / "test.hyp").read_text() == "2"
    assert len(list(experiments.glob("*/notes.txt"))) == 1


def test_a_users_own_report_is_not_overwritten(command, tmp_path, toy):
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / "report.tex").write_text("my paper")
    message = command("run", "--train", toy, "data.source_lang=en", "data.target_lang=el", status=2)
    assert "would overwrite" in message
