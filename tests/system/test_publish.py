"""`regraft publish`, to a stand-in for the hub and to a package for Argos Translate."""

import json
import shutil
import zipfile
from functools import partial

import ctranslate2
import pytest
from huggingface_hub import HfApi
from sentencepiece import SentencePieceProcessor

import hub
from regraft.cli import main, publish
from regraft.translate import Translator
from stock import lines

TRAINED = "train.max_steps=30", "evaluate.max_length=8", "evaluate.delivered=false"


@pytest.fixture
def experiment(run_shared):
    return run_shared("report", *TRAINED, "name=published")["report"].parents[2] / "experiments" / "published"


@pytest.fixture
def repositories(monkeypatch):
    monkeypatch.undo()  # the stand-in is reached on loopback
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    with hub.accepting() as (address, repositories):
        monkeypatch.setattr(publish, "HfApi", partial(HfApi, endpoint=address, token="test"))
        yield repositories


def assert_nothing_private(files, experiment):
    sentences = [line for suffix in ("src", "ref") for line in lines(experiment / f"test.{suffix}")]
    for text in str(experiment.parents[2]), *(each for each in sentences if each.count(" ") > 2):
        assert not [name for name, content in files.items() if text.encode() in content]


def test_the_hub_gets_the_model_privately_and_nothing_else(experiment, repositories, tmp_path, capsys):
    copy = shutil.copytree(experiment, tmp_path / "copy")
    (copy / "model" / "notes.txt").write_text("mine")
    assert main(["publish", str(copy), "hf:me/child"]) == 0
    private, files = repositories["me/child"]
    assert private and files == {path.name: path.read_bytes() for path in (experiment / "model").iterdir()}
    assert_nothing_private(files, experiment)
    assert "The parent's licence is cc0-1.0" in capsys.readouterr().out


def test_a_public_repository_is_written_only_on_request(experiment, repositories, capsys):
    repositories["me/open"] = False, {}
    assert main(["publish", str(experiment), "hf:me/open"]) == 2 and not repositories["me/open"][1]
    assert "exists, and is public" in capsys.readouterr().err
    assert main(["publish", str(experiment), "hf:me/open", "--public"]) == 0 and repositories["me/open"][1]


def test_a_refusal_of_the_hub_has_a_remedy(experiment, repositories, capsys):
    assert main(["publish", str(experiment), "hf:other/child"]) == 2
    assert "hf auth login" in capsys.readouterr().err


def test_an_argos_package_translates_as_the_child_does(experiment, tmp_path):
    package = tmp_path / "child.argosmodel"
    assert main(["publish", str(experiment), str(package)]) == 0
    with zipfile.ZipFile(package) as archive:
        archive.extractall(tmp_path)
        assert_nothing_private({name: archive.read(name) for name in archive.namelist()}, experiment)
    folder, sources = tmp_path / "regraft_en_el", lines(experiment / "test.src")
    assert json.loads((folder / "metadata.json").read_text())["to_name"] == "Greek"
    pieces = SentencePieceProcessor(str(folder / "sentencepiece.model"))
    results = ctranslate2.Translator(str(folder / "model")).translate_batch(
        pieces.encode(sources, out_type=str), beam_size=1, max_decoding_length=7
    )
    outputs = [pieces.decode_pieces(result.hypotheses[0]).strip() for result in results]
    assert any(outputs) and outputs == Translator(experiment, beam=1, raw=True).translate(sources)
    assert main(["publish", str(experiment), str(package)]) == 2


def test_a_child_with_a_prompt_is_no_argos_package(experiment, tmp_path, capsys):
    config = shutil.copytree(experiment, tmp_path / "copy") / "model" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"prefix": "translate: "}))
    assert main(["publish", str(tmp_path / "copy"), str(tmp_path / "child.argosmodel")]) == 2
    assert "it needs a prompt" in capsys.readouterr().err and not (tmp_path / "child.argosmodel").exists()
