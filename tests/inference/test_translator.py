"""Translating with a child, its export, and its card."""

import io
import logging
import os
import shutil
import subprocess
import sys
from itertools import chain

import pytest
from huggingface_hub import metadata_load

from regraft.base import digests
from regraft.base.visible_gpus import VISIBLE
from regraft.cli import main
from regraft.inference import ct2, torch_engine
from regraft.inference.ct2_backend import CT2Backend
from regraft.inference.engine import Engine
from regraft.inference.export_engine import ORIGIN, load_export
from regraft.inference.torch_engine import load_engine
from regraft.parents.direction import Direction, choose_direction
from regraft.parents.model_folder import ModelFolder
from regraft.realtext.about import ABOUT
from regraft.steps.evaluate import evaluate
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
    """Replace the search by one that gives its source back. Return the list of all that the model is given."""
    seen = []

    def search(self, batches, settings):
        for ids in chain(*batches):
            assert len(ids) <= 64
            yield [(ids, -0.5)]

    def translate(self, sentences, **options):
        start = self.prompt.prefix + (f"{self.prompt.tag} " if self.prompt.tag else "")
        seen.extend(start + sentence for sentence in sentences)
        found = real_translate(self, sentences, **options)
        return [[best._replace(text=best.text.removeprefix(start))] for [best] in found]

    real_translate = Engine.translate
    monkeypatch.setattr(CT2Backend, "beams", search)
    monkeypatch.setattr(Engine, "translate", translate)
    return seen


def test_raw_gives_the_runs_outputs(experiment):
    assert Translator(experiment, raw=True).translate(lines(experiment / "test.src")) == lines(experiment / "test.hyp")
    greedy = Translator(experiment, beam=1, raw=True).translate(["dog cat", ""])
    assert greedy == [*translate(experiment / "model", ["dog cat"], num_beams=1), ""]


def test_each_line_in_gives_one_line_out_in_order(experiment, echo, monkeypatch, capsys):
    text = "\ufeffdog\r\n\n \ncat\u2028tree\n" + "road fire\nmilk\n" * 700 + "\nlast"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert main(["translate", str(experiment), "--no-memory"]) == 0
    assert capsys.readouterr().out == "dog\n\n\ncat tree\n" + "road fire\nmilk\n" * 700 + "\nlast\n"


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
    translator = Translator(experiment, raw=True)
    translator.translate(["dog", "cat"])
    [output] = translator.translate([line])
    assert output.replace(" ", "") == line.replace(" ", "")
    assert "line 3 has over 64 pieces" in caplog.text, "lines are counted over calls"


def test_an_output_with_the_unknown_piece_is_marked(parents, monkeypatch):
    engine = load_engine(parents["t5"], 1, "fp32")
    monkeypatch.setattr(engine.backend, "beams", lambda batches, _: ([(ids, 0.0)] for ids in chain(*batches)))
    assert [best.has_unknown for [best] in engine.translate(["dog", "dog ж"])] == [False, True]


def test_glossaries_are_combined(experiment, echo, tmp_path, capsys):
    for name, text in {
        "a.csv": "en,el\ndog,milk\n",
        "b.tsv": "en\tel\ndog\troad\ncat\ttree\n",
        "in": "dog cat",
    }.items():
        (tmp_path / name).write_text(text)
    glossaries = [f"--glossary={tmp_path / name}" for name in ("a.csv", "b.tsv")]
    assert main(["translate", str(experiment), str(tmp_path / "in"), *glossaries]) == 0
    assert capsys.readouterr().out == "milk tree\n"


def test_python_gets_no_broken_translation_unless_it_asks_for_the_checks(experiment, echo):
    translator, copied = Translator(experiment), "dog cat tree road fire milk"
    assert translator.translate([copied, "dog"]) == ["", "dog"]
    [translation] = translator.translate_checked([copied])
    assert (translation.text, translation.is_broken) == (copied, True)


def test_prefix_and_tag_reach_each_sentence(experiment, echo):
    def direction(target, tag):
        return {"source": "en", "target": target, "tag": tag}

    ABOUT.write(
        experiment / "model", {"directions": [direction("el", "to el"), direction("de", "to de")], "taught": []}
    )
    translator = Translator(experiment)
    assert translator.languages == ("en", None)
    assert translator.translate(["to de dog! cat", "to el tree"]) == ["dog! cat", "tree"]
    assert [text[:10] for text in echo] == ["go: to de ", "go: to de ", "go: to el "]
    with pytest.raises(
        InputError, match=r"en to el \(tag 'to el'\) and en to de .* Give the target language or the tag"
    ):
        translator.translate(["dog"])
    assert Translator(experiment, target_lang="el").translate(["dog"]) == ["dog"]
    assert echo[-1] == "go: to el dog"


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        ((None, None, None), ("en", "pt", None)),
        ((None, "fr-CA", None), ("en", "fr-CA", "<2fr>")),
        ((None, None, "<2fr>"), ("en", "fr", "<2fr>")),
        (("en", "de", "to German:"), ("en", "de", "to German:")),
    ],
)
def test_the_trained_directions_fill_in_what_is_not_given(wanted, chosen):
    assert choose_direction([Direction("en", "pt"), Direction("en", "fr", "<2fr>")], Direction(*wanted)) == chosen


def test_languages_come_from_the_folder_and_are_not_guessed(experiment, parents, tmp_path):
    assert Translator(shutil.copytree(experiment / "model", tmp_path / "alone")).languages == ("en", "el")
    assert Translator(parents["t5"]).languages == (None, None)
    with pytest.raises(InputError, match="translates en to el, and not anything to fr"):
        Translator(experiment, target_lang="fr")
    with pytest.raises(InputError, match="A glossary needs the source and the target language"):
        Translator(parents["t5"], glossary="terms.csv")


def test_a_multilingual_model_gets_the_tags_of_the_languages(parents):
    translator = Translator(parents["m2m100"], source_lang="fr", target_lang="de")
    engine, ids = translator._engine, translator._engine.tokenizer.ids
    assert (engine.prompt.source_ids("dog")[0], engine.settings.forced_bos_token_id) == (ids["__fr__"], ids["__de__"])
    with pytest.raises(InputError, match="no tag for the language qaa"):
        engine.for_direction(Direction("en", "qaa"))
    assert engine.for_direction(Direction("zh-Hant", "de")).prompt.source_token == ids["__zh__"]
    assert engine.for_direction(Direction("en", "zh-Hant"), is_trained=True).prompt.target_token == ids["__zh__"]
    with pytest.raises(InputError, match="no tag for the language zh-Hant"):  # it would write the other script
        engine.for_direction(Direction("en", "zh-Hant"))


@pytest.mark.parametrize(
    "kind",
    [
        "t5",
        "marian_separate",
        *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("marian", "m2m100", "nllb", "bart")),
    ],
)
def test_the_export_reads_writes_and_scores_as_the_model(shared_steps, parents, kind):
    settings = *QUICK, f"name={kind}", *(["vocab.mode=keep"] if kind != "t5" else [])
    model = shared_steps("report", *settings, kind=kind)["report"].parents[2] / "experiments" / kind / "model"
    exported, generating = load_export(ModelFolder(model), None, "fp32"), load_engine(model, None, "fp32")
    texts = ["dog cat", " two  spaces ", "</s> <0x41> <pad>", "Dvořák 猫 😀 ▁", ">>de<< tree", "ﬁ ，"]
    for text in texts:
        ids = exported.tokenizer.encode(text)
        assert ids == generating.tokenizer.encode(text)
        assert [*map(exported.can_read, text)] == [*map(generating.can_read, text)]
    assert exported.tokenizer.unknown == generating.tokenizer.unknown
    assert exported.can_read("d") and exported.can_read("😀") == (kind == "bart")
    for ours, theirs in zip(exported.translate(texts), generating.translate(texts), strict=True):
        assert ours[0].text == theirs[0].text
        assert ours[0].log_probability == pytest.approx(theirs[0].log_probability, abs=1e-3)


@pytest.fixture
def exported(shared_steps, tmp_path):
    """Return the model of a copied experiment that has an export."""
    results = shared_steps("report", *QUICK, "name=t5", kind="t5")["report"].parents[2]
    return ModelFolder(shutil.copytree(results / "experiments" / "t5", tmp_path / "t5") / "model")


def test_an_export_serves_only_its_own_precision_and_int8(exported, shared_steps):
    assert load_export(exported, None, "fp32") and load_export(exported, None, "int8")
    assert not load_export(exported, None, "bf16")
    small = shared_steps("export", *QUICK, "export.quantization=int8")["export"]
    shutil.copytree(small / "ctranslate2", exported.export, dirs_exist_ok=True)
    assert load_export(exported, None, "int8") and not load_export(exported, None, "fp32")


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
def test_an_export_is_chosen_by_what_it_was_made_from_and_not_by_file_times(exported, name):
    os.utime(exported.export / "model.bin", (0, 0))
    assert load_export(exported, None, "fp32")
    path = exported.path / name
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    os.utime(path, (0, 0))
    assert not load_export(exported, None, "fp32")


def test_the_weights_are_hashed_at_the_first_start_only(exported, monkeypatch):
    assert load_export(exported, None, "fp32")
    monkeypatch.delattr(digests, "_sha256")
    assert load_export(exported, None, "fp32")


def test_an_export_without_a_digest_is_used_unless_the_weights_are_newer(exported):
    (exported.export / ORIGIN).unlink()
    assert load_export(exported, None, "fp32")
    os.utime(exported.export / "model.bin", (0, 0))
    assert not load_export(exported, None, "fp32")


def test_a_damaged_export_is_passed_over_with_a_warning(exported, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("regraft"), "handlers", [caplog.handler])
    converted = exported.export / "model.bin"
    converted.write_bytes(converted.read_bytes()[:1000])
    assert not load_export(exported, None, "fp32")
    assert "ctranslate2 cannot be used" in caplog.text


def test_evaluate_loads_the_model_once_for_all_sets_and_kinds_of_output(shared_steps, configure, monkeypatch, tmp_path):
    folders, loaded, load_model = shared_steps("train", *QUICK), [], torch_engine.load_model
    monkeypatch.setattr(torch_engine, "load_model", lambda folder: loaded.append(folder) or load_model(folder))
    cfg = configure(*QUICK, "evaluate.dev=true", "evaluate.delivered=true", "evaluate.samples=2").evaluate
    evaluate(cfg, folders["corpus"], folders["tokenize"], tmp_path, folders["train"])
    assert len(loaded) == 1
    assert {path.name for path in tmp_path.iterdir()} >= {"dev.mbr", "dev.delivered", "test.mbr", "test.delivered"}


@pytest.mark.slow
def test_an_export_is_run_without_the_slow_imports(shared_steps):
    experiment = shared_steps("report", *QUICK, "name=t5", kind="t5")["report"].parents[2] / "experiments" / "t5"
    command = [sys.executable, "-X", "importtime", "-m", "regraft", "translate", experiment]
    done = subprocess.run(command, input="dog\n", capture_output=True, text=True, env=os.environ | {VISIBLE: ""})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.count("\n") == 1 and "ctranslate2" in imported
    assert not imported & {"torch", "transformers", "hydra", "pyarrow", "langcodes"}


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

    convert = ct2.convert
    monkeypatch.setattr(ct2, "convert", without_bias)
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
    metadata = metadata_load(folder / "model" / "README.md")
    assert (metadata["language"], metadata["license"]) == (["en", "el"], "cc0-1.0")
