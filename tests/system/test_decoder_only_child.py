"""A decoder-only parent from the first step to each use of its child."""

import json
import re
import shutil

import ctranslate2
import pytest
from transformers import AutoTokenizer

from regraft.base.errors import InputError
from regraft.cli import main
from regraft.inference.export_engine import load_export
from regraft.models.io import load_model
from regraft.parents.model_folder import ModelFolder
from regraft.translate import Translator
from runs import read_record
from stock import lines
from toy import write_lines

PAIRS = [("horse tree book", "νερό"), ("dog", "γάτα ψωμί"), ("cat milk", "σπίτι")]
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))
BY_HEART = [
    *("data.keep_overlap=true", "clean.duplicates=false", "evaluate.max_length=24"),
    *("train.lr=0.1", "train.warmup_steps=2", "train.max_steps=40", "train.batch_tokens=512", "train.dropout=0"),
]


@pytest.fixture
def learn(run_steps, parents, tmp_path):
    def learn(kind, *settings):
        once, repeated = write_lines(tmp_path / "once", PAIRS), write_lines(tmp_path / "repeated", PAIRS * 3)
        run_steps("report", *BY_HEART, *settings, parent=parents[kind], train=repeated, dev=once, test=once)
        return tmp_path / "results" / "experiments" / "en-el"

    return learn


@pytest.mark.parametrize(("kind", "settings"), [("smollm", []), ("mistral", ["vocab.mode=merge"])])
def test_the_child_translates_alike_in_regraft_transformers_and_ctranslate2(learn, capsys, kind, settings):
    experiment = learn(kind, *settings)
    model, metrics = experiment / "model", read_record(experiment / "metrics.json")
    assert lines(experiment / "test.hyp") == TARGETS
    assert metrics["choices"]["parent.prefix"]["value"].startswith("Translate") == bool(settings)
    assert load_export(ModelFolder(model), None, "fp32")
    for options in {}, {"samples": 8}:
        assert Translator(experiment, memory=False, **options).translate(SOURCES) == TARGETS

    capsys.readouterr()
    [snippet] = re.findall(r"(?s)```python\n(.*?)```", (model / "README.md").read_text())
    exec(snippet, {"folder": model, "text": SOURCES[1]})
    assert capsys.readouterr().out == f"{TARGETS[1]}\n"

    export = experiment / "ctranslate2"
    tokenizer, decoding = AutoTokenizer.from_pretrained(export), json.loads((export / "decoding.json").read_text())
    message = [{"role": "user", "content": decoding["prefix"] + SOURCES[1]}]
    prompt = tokenizer.apply_chat_template(message, add_generation_prompt=True)["input_ids"]
    generator = ctranslate2.Generator(str(export))
    [result] = generator.generate_batch([tokenizer.convert_ids_to_tokens(prompt)], **decoding["options"])
    assert tokenizer.decode(result.sequences_ids[0]) == TARGETS[1]

    main(["score", str(model), str(experiment.parents[2] / "once"), "--source-lang=en", "--target-lang=el", "--json"])
    assert json.loads(capsys.readouterr().out)["accuracy"] == 100


def test_the_child_teaches_a_student_and_is_updated(learn, run_steps, tmp_path):
    teacher = learn("gpt2", "export.enabled=false")
    once, wrong = tmp_path / "once", write_lines(tmp_path / "wrong", [(source, "γάλα") for source in SOURCES])
    other = write_lines(tmp_path / "other", [("fire", "φωτιά")])
    steps = run_steps(
        "generate_distilled", f"distill.teacher={teacher}", "data.keep_overlap=true", train=wrong, dev=other, test=other
    )
    assert [json.loads(line)["target"] for line in lines(steps["generate_distilled"] / "train.jsonl")] == TARGETS

    steps = run_steps("vocab", "data.keep_overlap=true", "name=again", parent=teacher, train=wrong, dev=once, test=once)
    choices = read_record(steps["vocab"] / "stats.json")["choices"]
    assert (choices["vocab.mode"]["value"], choices["parent.prefix"]["value"]) == ("keep", "")
    assert (steps["vocab"] / "tokenizer/prompt.json").read_text() == (teacher / "model/prompt.json").read_text()


def test_layers_can_be_left_out_but_there_is_no_encoder(run_shared, parents):
    settings = "vocab.mode=keep", "baselines.parent=false", "parent.prefix=go: "
    for kind in ("gemma3", "gpt2"):
        model = run_shared("remap", *settings, "remap.decoder_layers=1", parent=parents[kind])["remap"] / "model"
        assert load_model(model).config.num_hidden_layers == 1
    with pytest.raises(InputError, match="have no encoder"):
        run_shared("remap", "remap.encoder_layers=1", parent=parents["gpt2"])


def test_a_parent_that_the_machine_cannot_hold_is_refused_before_any_step(parents, toy, tmp_path, capsys):
    config = shutil.copytree(parents["llama3"], tmp_path / "huge") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_size": 2**20, "intermediate_size": 2**20}))
    paths = "--train", str(toy), "--parent", str(config.parent), "--results", str(tmp_path / "results")
    assert main(["run", *paths, "data.source_lang=en", "data.target_lang=el"])
    assert re.search(r"about 6,?598\.\d billion weights.*GiB", capsys.readouterr().err)
    assert not (tmp_path / "results" / "steps").exists()
