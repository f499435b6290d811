import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import make_dataclass

import pytest

from regraft.base.errors import InputError
from regraft.config.fields import setting
from regraft.config.keys import KEYS
from regraft.planning.graph import Step
from regraft.workflow.catalog import KINDS
from regraft.workflow.named_paths import named_paths
from regraft.workflow.plan import plan

ALL = ["corpus", "parent", "vocab", "remap", "tokenize", "train", "evaluate", "score", "export", "report"]
FROM_CORPUS = [step for step in ALL if step != "parent"]
FROM_VOCAB, FROM_TRAIN, FROM_EVALUATE = ALL[2:], ALL[5:], ["evaluate", "score", "report"]

RERUNS = {
    "name=other": ["report"],
    "seed=2": FROM_TRAIN,
    "pins=commit of org/model = abc": [],
    "data.train_size=50": FROM_CORPUS,
    "data.dev_size=7": FROM_CORPUS,
    "data.test_size=0.2": FROM_CORPUS,
    "data.split_seed=1": FROM_CORPUS,
    "data.keep_overlap=true": [],
    "data.root=elsewhere": [],
    "data.tag=<a>": FROM_CORPUS,
    "data.encoding=utf-8-sig": FROM_CORPUS,
    "data.normalize=NFC": FROM_CORPUS,
    "data.as_written=true": FROM_CORPUS,
    "data.skip_checks=[shift]": FROM_CORPUS,
    "data.format=lines": [],
    "data.keep_unreviewed=true": FROM_CORPUS,
    "clean.empty=false": FROM_CORPUS,
    "clean.duplicates=false": FROM_CORPUS,
    "clean.copies=false": FROM_CORPUS,
    "clean.min_length=2": FROM_CORPUS,
    "clean.max_length=99": FROM_CORPUS,
    "clean.max_ratio=2": FROM_CORPUS,
    "clean.noise=false": FROM_CORPUS,
    "clean.respell=false": FROM_CORPUS,
    "clean.max_dropped=0.9": FROM_CORPUS,
    "mix.mode=weights": FROM_TRAIN,
    "mix.temperature=2": [],
    "mix.epoch_end=first": [],
    "parent.prefix=go: ": FROM_VOCAB,
    "vocab.mode=merge": FROM_VOCAB,
    "vocab.size=500": FROM_VOCAB,
    "vocab.bytes_per_piece=9": FROM_VOCAB,
    "train.step_limit=9": FROM_TRAIN,
    "vocab.extra_tokens={": FROM_VOCAB,
    "vocab.separate=false": [],
    "vocab.split_digits=true": FROM_VOCAB,
    "augment.placeholders=0.5": FROM_VOCAB,
    "augment.terms=0.5": FROM_VOCAB,
    "augment.matches=0.5": FROM_VOCAB,
    "augment.characters=0.5": ["tokenize", *FROM_TRAIN],
    "augment.capitals=0.5": ["tokenize", *FROM_TRAIN],
    "augment.joined=0.5": ["tokenize", *FROM_TRAIN],
    "augment.seed=1": ["tokenize", *FROM_TRAIN],
    "remap.encoder_layers=1": ["remap", *FROM_TRAIN],
    "remap.decoder_layers=1": ["remap", *FROM_TRAIN],
    "data.both_directions=true": FROM_CORPUS,
    "data.language_tags=true": FROM_CORPUS,
    "tune.epochs=1": FROM_TRAIN,
    "backtranslate.rounds=2": [],
    "backtranslate.tag=<b>": [],
    "generate.beam=2": [],
    "generate.samples=2": [],
    "generate.max_length=9": [],
    "generate.precision=int8": [],
    "remap.init=mean": ["remap", *FROM_TRAIN],
    "tokenize.max_length=9": ["tokenize", *FROM_TRAIN],
    "train.minutes=5": FROM_TRAIN,
    "train.scale_validation=false": FROM_TRAIN,
    "train.epochs=2": FROM_TRAIN,
    "train.max_steps=0": FROM_TRAIN,
    "train.batch_tokens=64": FROM_TRAIN,
    "train.lr=0.02": FROM_TRAIN,
    "train.adapting_factor=0.5": [],
    "train.max_trials=3": [],
    "train.trial_steps=3": [],
    "train.relative_lr=false": FROM_TRAIN,
    "train.embedding_factor=6": FROM_TRAIN,
    "train.adam_beta1=0.8": FROM_TRAIN,
    "train.warmup_steps=1": FROM_TRAIN,
    "train.decay_share=1": FROM_TRAIN,
    "train.weight_decay=0.1": FROM_TRAIN,
    "train.clip_norm=null": FROM_TRAIN,
    "train.dropout=0": FROM_TRAIN,
    "train.denoising=0.5": [],
    "train.label_smoothing=0.1": FROM_TRAIN,
    "train.precision=bf16": FROM_TRAIN,
    "train.new_rows_steps=3": FROM_TRAIN,
    "train.freeze=encoder.*": FROM_TRAIN,
    "train.lora_rank=4": FROM_TRAIN,
    "train.best_by=chrf": FROM_TRAIN,
    "train.average_best=2": FROM_TRAIN,
    "baselines.parent=true": ["report"],
    "baselines.parent_prefix=go: ": [],
    "baselines.remapped=true": ["report"],
    "baselines.usual_search=[max_length]": [],
    "train.forward=reference": FROM_TRAIN,
    "train.validate_steps=3": FROM_TRAIN,
    "train.patience=1": FROM_TRAIN,
    "train.max_tokens=16": [],
    "train.max_sentences=2": [],
    "train.checkpoint_steps=1": [],
    "train.keep_checkpoints=9": [],
    "train.log_steps=1": [],
    "train.checkpoint_minutes=1": [],
    "train.tensorboard=true": [],
    "train.gradient_checkpointing=true": [],
    "train.shard=true": FROM_TRAIN,
    "train.devices=3": [],
    "train.nodes=2": [],
    "slurm.partition=a": [],
    "slurm.gpu_partition=a": [],
    "slurm.account=a": [],
    "slurm.gpus=false": [],
    "slurm.gpu_type=a100": [],
    "slurm.warning_seconds=9": [],
    "evaluate.beam=2": FROM_EVALUATE,
    "evaluate.length_penalty=2": FROM_EVALUATE,
    "evaluate.no_repeat_ngram=3": FROM_EVALUATE,
    "evaluate.max_length=9": FROM_EVALUATE,
    "evaluate.precision=int8": FROM_EVALUATE,
    "evaluate.dev=true": FROM_EVALUATE,
    "evaluate.samples=8": FROM_EVALUATE,
    "evaluate.delivered=false": FROM_EVALUATE,
    "evaluate.max_tokens=9": [],
    "score.metrics=ter": ["score", "report"],
    "score.bleu_tokenizer=char": ["score", "report"],
    "export.quantization=int8": ["export", "report"],
    "export.enabled=false": ["export", "report"],
    "network.width=64": [],
}


@pytest.fixture
def keys(configure, tmp_path):
    return lambda *overrides, **paths: {
        name: step.key for name, step in plan(configure(*overrides, **paths), tmp_path / "results").items()
    }


def changed(before, after):
    return [step for step in before if before[step] != after.get(step)]


@pytest.mark.parametrize(("override", "steps"), RERUNS.items())
def test_a_setting_reruns_exactly_the_steps_that_it_touches(keys, override, steps):
    assert changed(keys(), keys(override)) == steps


def test_the_table_covers_every_setting_but_inputs_and_those_for_other_families():
    others = re.compile(
        r"data\.(train|dev|test|corpora|tests|.*_lang|.*_column|where|header|delimiter|quoting|skip_bad_rows|subset|"
        r"split|revision|devs|.*monolingual)|distill.*|frames.*|backtranslate\.(model|prefix)|tune\.lr|"
        r"parent\.(model|experiment|revision|inherit)|fetch.*|.*(file|side|like|\.layers|lora_layers|heads|feed_forward|freeze_steps|glossary)"
    )
    assert {override.partition("=")[0] for override in RERUNS} == {key for key in KEYS if not others.fullmatch(key)}


@pytest.mark.parametrize(
    ("base", "override", "steps"),
    [
        ("remap.init=random", "seed=2", ["remap", *FROM_TRAIN]),
        ("vocab.mode=keep", "vocab.size=500", []),
        ("vocab.mode=keep", "vocab.split_digits=true", []),
        ("augment=none", "augment.seed=1", []),
        ("augment.terms=0.5", "augment.terms=0.2", ["tokenize", *FROM_TRAIN]),
        ("augment.terms=0.5", "augment.seed=1", ["tokenize", *FROM_TRAIN]),
        ("vocab.mode=keep", "remap.init=zeros", []),
        ("mix.mode=temperature", "mix.temperature=2", FROM_TRAIN),
        ("mix.mode=weights", "mix.epoch_end=first", FROM_TRAIN),
        ("train.freeze=encoder.*", "train.freeze_steps=2", FROM_TRAIN),
        ("train.lora_rank=4", "train.lora_layers=*.q", FROM_TRAIN),
        ("baselines.parent=true", "baselines.parent_prefix=go: ", ["evaluate_parent", "score_parent", "report"]),
        ("baselines.parent=true", "score.bleu_tokenizer=char", ["score", "score_parent", "report"]),
        ("baselines.parent=true", "vocab.size=500", FROM_VOCAB),
        ("baselines.remapped=true", "train.lr=0.02", FROM_TRAIN),
        ("vocab.mode=keep", "train.adapting_factor=0.5", FROM_TRAIN),
        ("train.lr=auto", "train.max_trials=3", ["trials", *FROM_TRAIN]),
        ("train.lr=auto", "train.patience=1", FROM_TRAIN),
        ("train.max_steps=5", "train.epochs=9", []),
        ("train.max_steps=5", "train.minutes=9", []),
        ("train.max_steps=5", "train.step_limit=2", []),
        ("vocab.mode=keep", "vocab.bytes_per_piece=9", []),
        ("evaluate.beam=1", "evaluate.length_penalty=2", []),
    ],
)
def test_a_setting_counts_only_where_it_is_used(keys, base, override, steps):
    assert changed(keys(base), keys(base, override)) == steps


def test_files_count_by_content_alone(keys, toy, parents, tmp_path):
    shutil.copytree(toy.parent, tmp_path / "data")
    moved = {"train": tmp_path / "data" / "toy", "parent": shutil.copytree(parents["t5"], tmp_path / "model")}
    (moved["parent"] / "README.md").write_text("notes")
    assert keys(**moved) == keys()

    file = tmp_path / "data" / "toy.en"
    stat = file.stat()
    file.write_bytes(file.read_bytes().replace(b"dog", b"hog", 1))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert changed(keys(), keys(**moved)) == FROM_CORPUS
    assert changed(keys(), keys(parent=parents["flan"])) == ALL[1:]


def test_each_revision_of_a_parent_on_the_hub_is_another_parent(keys, parents, monkeypatch):
    asked = []
    monkeypatch.setattr("regraft.workflow.plan_model.hub_config", lambda *name: asked.append(name) or parents["t5"])
    newest, first, second = (keys(f"parent.revision={name}", parent="org/model") for name in ("null", "v1", "v2"))
    assert changed(newest, first) == changed(first, second) == ALL[1:]
    assert asked == [("org/model", None), ("org/model", "v1"), ("org/model", "v2")]


@pytest.mark.parametrize(
    ("key", "role"),
    [("parent.model", "parent"), ("distill.teacher", "teacher"), ("backtranslate.model", "reverse_model")],
)
def test_each_key_that_names_a_model_takes_each_kind_of_name(configure, parents, toy, tmp_path, monkeypatch, key, role):
    results, configs = tmp_path / "results", tmp_path / "configs"
    finished = results / "experiments" / "finished"
    shutil.copytree(parents["marian"], finished / "model")
    (finished / "metrics.json").write_text("{}")
    (configs / "experiment").mkdir(parents=True)
    written = {"data": {"train": str(toy), "source_lang": "el", "target_lang": "en"}, "parent": {"model": "org/model"}}
    (configs / "experiment" / "written.yaml").write_text(json.dumps(written))
    monkeypatch.setattr("regraft.workflow.plan_model.hub_config", lambda *_: parents["t5"])

    def step(name):
        parent = None if role == "parent" else parents["t5"]
        return plan(configure(f"{key}={name}", f"data.monolingual={toy}.el", parent=parent), results, configs)[role]

    assert step("org/model").settings["hub"] == "org/model"
    for name in (finished / "model", finished, "finished"):
        assert step(name).files["config.json"]["path"] == str(finished / "model" / "config.json")
    assert step("written").inputs["train"].cfg.name == "written"

    monkeypatch.chdir(tmp_path)
    shutil.copytree(parents["flan"], tmp_path / "written")
    assert bool(step("written").files) == (role == "parent"), "only as the parent does a folder win"


def test_every_file_that_a_step_reads_is_named_by_a_marked_key(configure, parents, toy, tmp_path):
    """Otherwise a user's rule that makes the file would not run before the plan."""
    keys = "data.monolingual vocab.file evaluate.glossary data.train.sentence_weights_file data.test.reference_files"
    paths = {key: tmp_path / key for key in keys.split()}
    for path in paths.values():
        path.touch()
    cfg = configure(*(f"{key}={path}" for key, path in paths.items()), test=toy)
    read = {
        file["path"] for step in plan(cfg, tmp_path).values() if step.name != "parent" for file in step.files.values()
    }
    assert read == {*map(str, paths.values()), f"{toy}.en", f"{toy}.el"}
    assert set(named_paths(cfg, os.path.exists)) == read | {str(parents["t5"])}


def test_a_changed_default_changes_the_key():
    def key(default, counts=True, **given):
        section = make_dataclass("Section", [("size", int, setting("A size.", default=default, counts=counts))])
        return Step(KINDS["vocab"], {"cfg": section(**given)}).key

    assert key(default=1) != key(default=2)
    assert key(default=1) == key(default=2, size=1)
    assert key(default=1, counts=False) == key(default=2, counts=False)


def test_two_inputs_of_one_kind_both_enter_the_key():
    first, second, third = (Step(KINDS["train"], {"seed": seed}) for seed in (1, 2, 3))
    pairs = (first, second), (third, second), (first, third), (second, first)
    assert len({Step(KINDS["export"], inputs={"a": a, "b": b}).key for a, b in pairs}) == len(pairs)


def test_a_new_way_to_score_decodes_nothing(keys, monkeypatch):
    before = keys()
    monkeypatch.setitem(vars(KINDS["score"]), "version", KINDS["score"].version + 1)
    assert changed(before, keys()) == ["score", "report"]


def test_another_architecture_is_refused_by_name(keys, parents, tmp_path):
    parent = shutil.copytree(parents["t5"], tmp_path / "model")
    (parent / "config.json").write_text(json.dumps({"model_type": "bloom"}))
    with pytest.raises(InputError, match=r"is a bloom model\. The parents that work are T5"):
        keys(parent=parent)


def test_the_launcher_does_not_import_torch():
    modules = "regraft.cli.run, regraft.workflow.rules, regraft.workflow.script"
    code = f"import sys, {modules}; print({{'torch', 'transformers'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
