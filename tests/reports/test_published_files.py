import json
import re
import shutil
from pathlib import Path

import pytest
import sacrebleu

from regraft.base.errors import InputError
from regraft.base.records import RecordFile
from regraft.base.step_folder import is_finished
from regraft.config.compose import compose
from regraft.inference.metrics import score
from regraft.reports.experiments import PUBLISHED_FILES, Experiment, added_by_user
from regraft.reports.summary import summary
from runs import read_record
from stock import lines, translate
from toy import toy_pairs, write_lines

QUICK = "train.max_steps=2", "evaluate.max_length=5", "export.enabled=false", "vocab.mode=keep"


def test_scores_are_sacrebleus():
    outputs, references = ["the cat sat on a mat.", "a dog"], ["the cat sat on the mat.", "a dog"]
    scores = score(outputs, [references])
    assert scores["chrf"] == sacrebleu.corpus_chrf(outputs, [references]).score
    assert scores["bleu"] == sacrebleu.corpus_bleu(outputs, [references]).score
    assert scores["exact_match"] == 50
    assert "tok:13a" in scores["signatures"]["bleu"]


def test_every_test_sentence_has_one_line_and_its_raw_reference(run_steps, tmp_path):
    test = [("dog " * 300, "ｍ² " * 300), ("", "no source"), ("one\u2028line\x1b[2J", "a\rb"), ("cat", "")]
    run_steps("report", *QUICK, "evaluate.dev=true", test=write_lines(tmp_path / "test", test))
    folder = tmp_path / "results" / "experiments" / "en-el"
    assert (folder / "test.ref").read_text(encoding="utf-8").splitlines() == [
        test[0][1].strip(),
        "no source",
        "a b",
        "",
    ]
    assert len((folder / "test.hyp").read_text(encoding="utf-8").splitlines()) == 4
    assert read_record(folder / "metrics.json")["dev"]["sentences"] == 20
    assert "\x1b" not in summary(folder)


def test_going_back_and_forth_keeps_each_result_once_and_leaves_a_users_files(run_steps, tmp_path, capsys):
    folder = tmp_path / "results" / "experiments" / "en-el"

    def beams(*overrides):
        run_steps("report", *QUICK, *overrides)
        return json.loads((folder / "model" / "generation_config.json").read_text())["num_beams"]

    assert beams("evaluate.dev=true") == 4
    assert len({path.stat().st_mode for path in (folder / "model").iterdir()}) == 1
    (folder / "notes.txt").write_text("mine")
    assert beams("evaluate.beam=1") == 1
    assert "the earlier result of en-el is kept as en-el-earlier-1" in capsys.readouterr().err
    assert (folder / "notes.txt").exists()
    assert not (folder / "dev.hyp").exists()
    assert beams("evaluate.dev=true") == 4
    (folder / "model" / "tokenizer.json").unlink()
    beams("evaluate.dev=true")
    assert (folder / "model" / "tokenizer.json").exists()
    assert "evaluate:" not in capsys.readouterr().err
    assert beams("evaluate.beam=1") == 1
    assert sorted(path.name for path in folder.parent.iterdir()) == ["en-el", "en-el-earlier-1", "en-el-earlier-2"]


def test_an_experiments_config_repeats_it(run_steps, configure, tmp_path):
    overrides = *QUICK, "parent.prefix=${no}: ", "name=1e3"
    run_steps("report", *overrides)
    experiment = Experiment(tmp_path / "results" / "experiments" / "1e3")
    settings = experiment.settings
    assert (settings["parent.prefix"], settings["name"]) == ("${no}: ", "1e3")
    (tmp_path / "experiment").mkdir()
    (tmp_path / "results" / "experiments" / "1e3" / "config.yaml").rename(tmp_path / "experiment" / "again.yaml")
    chosen = [f"~{key}" for key in (*experiment.metrics["choices"], "baselines.parent", "baselines.usual_search")]
    assert compose(["experiment=again", "pins=null", *chosen], config_dir=tmp_path) == configure(*overrides)


def test_a_failed_step_leaves_no_output(run_steps, tmp_path):
    with pytest.raises(SystemExit):
        run_steps("tokenize", "tokenize.max_length=2")
    [folder] = (tmp_path / "results" / "steps" / "tokenize").iterdir()
    assert {path.name for path in folder.glob("[!.]*")} == {"config.yaml", "log", "attempt.log", "failed"}
    assert "360 of 360 training pairs are longer" in (folder / "log").read_text()


def test_data_that_changes_after_planning_is_not_stored_under_the_old_key(run_steps, tmp_path, monkeypatch, capsys):
    data = write_lines(tmp_path / "a", toy_pairs(60))
    monkeypatch.setattr("regraft.workflow.launch.remember", lambda *_: write_lines(data, toy_pairs(61)))
    with pytest.raises(SystemExit):
        run_steps("corpus", train=data)
    assert "a.en changed after the run had started" in capsys.readouterr().err


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "stats.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade regraft"):
        is_finished(tmp_path)


def test_a_reader_upgrades_each_older_format_in_turn(tmp_path):
    upgrades = {1: lambda record: {"total": record["count"]}, 2: lambda record: {"total": [record["total"]]}}
    file = RecordFile("counts.json", format=3, upgrades=upgrades)
    for stored in ({"format": 1, "count": 7}, {"format": 2, "total": 7}, {"format": 3, "total": [7]}):
        (tmp_path / file).write_text(json.dumps(stored))
        assert file.read(tmp_path) == {"total": [7]}


def test_an_experiment_shares_its_weights_with_its_steps_and_outlives_them(run_steps, tmp_path):
    folders = run_steps("report", "train.max_steps=2", "evaluate.max_length=5")
    experiment = tmp_path / "results" / "experiments" / "en-el"
    for step, file in {"train": "model/model.safetensors", "export": "ctranslate2/model.bin"}.items():
        assert (experiment / file).samefile(folders[step] / file)
    assert not (experiment / "model" / "config.json").samefile(folders["train"] / "model" / "config.json")
    for path in filter(Path.is_file, experiment.rglob("*")):
        assert re.fullmatch(PUBLISHED_FILES, str(path.relative_to(experiment)))
    assert not added_by_user(experiment)
    shutil.rmtree(tmp_path / "results" / "steps")
    assert translate(experiment / "model", lines(experiment / "test.src")[:2]) == lines(experiment / "test.hyp")[:2]
