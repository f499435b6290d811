"""Translating with a child, its export, and its card."""

import io
import logging
import shutil
import sys

import pytest
from huggingface_hub import metadata_load

from regraft.cli import main
from regraft.inference.decoding import Output
from regraft.steps import export
from regraft.translate import InputError, Translator
from runs import read_record
from stock import lines, translate

QUICK = "train.max_steps=12", "evaluate.max_length=6", "parent.prefix=go: "


@pytest.fixture
def experiment(shared_steps, tmp_path):
    """Return a copy of a finished experiment, which the test may change."""
    results = shared_steps("report", *QUICK, "export.enabled=false", "name=using", kind="m2m100")["report"].parents[2]
    return shutil.copytree(results / "experiments" / "using", tmp_path / "experiments" / "en-el")


@pytest.fixture
def echo(monkeypatch):
    """Replace the search by one that gives its source back, so that every output shows where it came from."""

    def decode(search, tokenizer, sources, _):
        assert all(len(ids) <= tokenizer.model_max_length == 64 for ids in sources)
        texts = [tokenizer.decode(ids, skip_special_tokens=True).removeprefix("go: ") for ids in sources]
        return reversed([Output(row, text, True) for row, text in enumerate(texts)])

    monkeypatch.setattr("regraft.inference.translator.decode", decode)


def test_translate_gives_the_runs_outputs(experiment, capsys):
    assert main(["translate", str(experiment / "model"), str(experiment / "test.src")]) == 0
    assert capsys.readouterr().out.splitlines() == lines(experiment / "test.hyp")
    greedy = Translator(experiment, beam=1).translate(["dog cat", ""])
    assert greedy == [*translate(experiment / "model", ["dog cat"], num_beams=1), ""]


def test_each_line_in_gives_one_line_out_in_order(experiment, echo, monkeypatch, capsys):
    text = "\ufeffdog\r\n\n \ncat\u2028tree\n" + "road fire\nmilk\n" * 5000 + "\nlast"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert main(["translate", str(experiment)]) == 0
    assert capsys.readouterr().out == "dog\n\n\ncat tree\n" + "road fire\nmilk\n" * 5000 + "\nlast\n"


def test_translate_answers_before_its_input_ends(experiment, echo, monkeypatch, capsys):
    def arriving():
        yield b"dog\nca"
        assert capsys.readouterr().out == "dog\n"
        yield from (b"t\n", b"")

    chunks = arriving()
    stream = type("Pipe", (), {"read1": lambda *_: next(chunks)})()
    monkeypatch.setattr(sys, "stdin", type("Stdin", (), {"buffer": stream}))
    assert main(["translate", str(experiment)]) == 0
    assert capsys.readouterr().out == "cat\n"


@pytest.mark.parametrize(
    "line", ["dog cat. " * 50 + "tree", "dog " * 200 + "cat", "猫" * 100], ids=["sentences", "words", "characters"]
)
def test_a_long_line_is_translated_in_parts_with_a_warning(experiment, echo, caplog, monkeypatch, line):
    monkeypatch.setattr(logging.getLogger("regraft"), "handlers", [caplog.handler])
    [output] = Translator(experiment).translate([line])
    assert output.replace(" ", "") == line.replace(" ", "")
    assert "line 1 has over 64 pieces" in caplog.text


def test_translate_names_what_is_wrong(experiment, tmp_path, capsys):
    with pytest.raises(InputError, match="Did you mean en-el"):
        Translator(experiment.with_name("en-le"))
    with pytest.raises(InputError, match="The beam must be"):
        Translator(experiment, beam=0)
    with pytest.raises(TypeError):
        Translator(experiment).translate("dog")
    (tmp_path / "in.txt").write_bytes(b"dog\n\xe8\n")
    assert main(["translate", str(experiment), str(tmp_path / "in.txt")]) == 2
    assert "in.txt, line 2: not UTF-8" in capsys.readouterr().err
    (experiment / "model" / "model.safetensors").write_text("half a copy")
    with pytest.raises(InputError, match="does not load"):
        Translator(experiment)


def test_int8_is_smaller_and_checked(shared_steps):
    full, small = (
        shared_steps("export", *QUICK, f"export.quantization={kind}")["export"] for kind in ("float32", "int8")
    )
    full_size, small_size = ((folder / "ctranslate2" / "model.bin").stat().st_size for folder in (full, small))
    assert small_size < full_size / 2
    differences = read_record(small / "stats.json")["log_probability_differences"]
    assert differences["float32"] < differences["int8"]


def test_an_export_that_disagrees_fails(run_steps, parents, monkeypatch, capsys):
    def without_bias(model, *rest):
        model.final_logits_bias.zero_()
        convert(model, *rest)

    convert = export.convert
    monkeypatch.setattr(export, "convert", without_bias)
    with pytest.raises(SystemExit):
        run_steps("export", *QUICK, parent=parents["bart"])
    assert "log-probabilities are off" in capsys.readouterr().err


def test_the_card_tells_parent_data_and_scores_and_no_path(shared_steps, tmp_path):
    folder = shared_steps("report", *QUICK, "name=`a` <b>")["report"].parents[2] / "experiments" / "`a` <b>"
    card, chrf = (folder / "model" / "README.md").read_text(), read_record(folder / "metrics.json")["test"]["chrf"]
    for part in (
        "# `` `a` <b> ``",
        "Model: `t5`",
        "Licence: `cc0-1.0`",
        "train: 360 pairs, from `toy`",
        f"chrF {chrf:.1f}",
    ):
        assert part in card
    assert str(tmp_path.parent) not in card
    assert metadata_load(folder / "model" / "README.md")["language"] == ["en", "el"]
