"""The scripts that make the figures of the docs."""

import runpy
import subprocess
import sys
from itertools import chain

import pytest

from regraft import PIPELINE
from regraft.config.compose import compose
from regraft.parallel.noise import judge
from runs import finished_steps, run_ahead

BENCHMARKS = PIPELINE / "benchmarks"
QUALITY = runpy.run_path(str(BENCHMARKS / "quality.py"))


@pytest.fixture
def tiny_run(parents, toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overrides = [
        f"parent.model={parents['t5']}",
        f"data.train={toy}",
        "data.source_lang=en",
        "data.target_lang=el",
        "train.batch_tokens=128",
        "train.max_steps=4",
        "evaluate.max_length=4",
        "export.enabled=false",
    ]
    run_ahead(tmp_path, overrides, "vocab")
    return overrides


def test_each_run_of_the_quality_tables_has_a_name_of_its_own():
    runs = set(chain(*QUALITY["TABLES"].values()))
    assert len({compose(run.split()).name for run in runs}) == len(runs)


def test_the_made_up_corpus_is_no_noise(tmp_path):
    runpy.run_path(str(BENCHMARKS / "generate.py"))["write_corpus"](tmp_path / "train", 2000, 20_000)
    found = judge(*((tmp_path / f"train.{language}").read_text().splitlines() for language in ("en", "cs")))
    assert not (found.is_foreign | found.is_unrelated).any()


@pytest.mark.slow
def test_the_quality_runs_keep_no_checkpoints_and_are_not_repeated(tiny_run, tmp_path):
    results, runs = tmp_path / "results", ["name=first", "name=second seed=2"]
    QUALITY["measure"](runs[:1], tiny_run, results)
    QUALITY["measure"](runs, tiny_run, results)
    assert len(list(results.glob("experiments/*/model/model.safetensors"))) == 2
    assert not list(results.glob("steps/train/*/checkpoints"))
    assert set(finished_steps(results).values()) == {1}


@pytest.mark.slow
def test_a_whole_training_is_timed_only_once(tiny_run):
    command = [sys.executable, BENCHMARKS / "speed" / "whole_step.py", *tiny_run]
    first, second = (subprocess.run(command, capture_output=True, text=True, check=False) for _ in range(2))
    assert first.returncode == 0, first.stderr
    assert "| The whole step |" in first.stdout
    assert second.returncode == 1
    assert "This training has run before" in second.stderr


@pytest.mark.network
def test_indico_goes_from_one_release_to_the_next_and_loses_no_approved_translation(parents, tmp_path):
    benchmark, figures = runpy.run_path(str(BENCHMARKS / "second_release.py")), {}
    quick = "train.max_steps=2", "train.lr=0.01", "evaluate.max_length=4", "evaluate.beam=1", "evaluate.delivered=false"
    benchmark["second_release"](benchmark["Project"](tmp_path, parents["t5"], quick), figures.__setitem__)
    assert min(figures["messages"].values()) > 100 and figures["errors of msgfmt"] == 0
    assert figures["errors of msgfmt with fuzzy messages"] <= figures["errors of msgfmt in the real release"]
    assert figures["approved messages changed"] == figures["approved messages not given back"] == 0
    assert figures["updated: corrections not given back"] == 0 and (tmp_path / "indico.argosmodel").exists()
