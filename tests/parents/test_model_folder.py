"""The ways to name a model, and what its folder says about it."""

import json
import shutil

import pytest

from regraft.base.errors import InputError
from regraft.cli import main
from regraft.parents import model_folder
from regraft.parents.direction import Direction
from regraft.parents.model_folder import ModelFolder, local_model, open_model
from regraft.realtext.about import ABOUT
from regraft.translate import Translator

TAUGHT = {"directions": [{"source": "en", "target": "el", "tag": "<law>"}], "taught": ["terms"]}


@pytest.fixture
def child(parents, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(parents["t5"], tmp_path / "results/experiments/en-el/model")
    ABOUT.write(folder, TAUGHT)
    (folder / "generation_config.json").write_text('{"max_length": 3, "eos_token_id": 1, "decoder_start_token_id": 0}')
    return folder


@pytest.mark.parametrize("name", ["en-el", "results/experiments/en-el", "results/experiments/en-el/model"])
def test_an_experiment_is_named_by_its_name_its_folder_or_its_model(child, name):
    assert open_model(name).path == child


def test_a_folder_wins_over_an_experiment_and_that_over_the_hub(child, tmp_path, monkeypatch):
    monkeypatch.setattr(model_folder, "hub_snapshot", lambda name, *_, **__: shutil.copytree(child, tmp_path / "hub"))
    assert open_model("en-el", "elsewhere").path == tmp_path / "hub"
    assert local_model("en-el", "results") == child
    assert open_model("en-el").path != shutil.copytree(child, tmp_path / "en-el") == open_model("en-el").path


def test_a_projects_folder_does_not_hide_the_experiment_of_its_name(child, tmp_path):
    (tmp_path / "en-el" / "model").mkdir(parents=True)
    assert open_model("en-el").path == child


def test_a_misspelt_experiment_gets_a_suggestion(child, monkeypatch):
    def refuse(name, *_, **__):
        raise InputError(f"The hub has no {name}.")

    monkeypatch.setattr(model_folder, "hub_snapshot", refuse)
    with pytest.raises(InputError, match=r"The hub has no en-le\. Nor is it an experiment in results\. Did you mean"):
        open_model("en-le")
    with pytest.raises(InputError, match="is not a folder"):
        open_model(child.parent.with_name("en-le").relative_to(child.parents[2]))


@pytest.mark.parametrize("command", ["translate --raw", "evaluate", "score --source-lang en --target-lang el"])
def test_each_command_takes_an_experiments_name(child, tmp_path, command, capsys):
    (tmp_path / "results").rename("runs")
    (tmp_path / "pairs.tsv").write_text("en\tel\ndog\tγάτα\n", encoding="utf-8")
    (tmp_path / "lines.txt").write_text("dog\n")
    file = "lines.txt" if "translate" in command else "pairs.tsv"
    assert main([*command.split(), "--results", "runs", "en-el", file]) == 0
    assert capsys.readouterr().out


def test_a_copied_model_keeps_its_languages_its_tag_and_what_it_was_taught(child, tmp_path):
    copy = shutil.copytree(child, tmp_path / "copy")
    assert open_model(copy).about == TAUGHT
    assert Translator(copy).languages == Translator("en-el").languages == ("en", "el")


def test_a_child_of_the_first_release_has_its_directions_in_its_experiment_or_on_its_card(child, tmp_path):
    (child / ABOUT).unlink()
    assert ModelFolder(child).directions == []
    (child / "README.md").write_text("---\nlanguage:\n- en\n- pt_BR\n---\n\nTrained with regraft, for 9 updates.\n")
    corpora = {name: {"languages": ["en", "pt_BR"], "tag": "<law>"} for name in ("one", "two")}
    child.with_name("metrics.json").write_text(json.dumps({"corpus": {"corpora": corpora}}))
    assert ModelFolder(child).directions == [Direction("en", "pt_BR", "<law>")]
    assert ModelFolder(child.rename(tmp_path / "copy")).directions == [Direction("en", "pt_BR")]
