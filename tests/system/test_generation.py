"""Monolingual text, back-translation and students."""

import gzip
import re
import shutil
import signal
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from regraft import PIPELINE
from regraft.base import signals
from regraft.base.errors import InputError
from regraft.config.compose import compose
from regraft.config.schema import GenerateConfig
from regraft.corpus.store import read_jsonl, read_pairs
from regraft.inference import generation
from regraft.inference.generation import Generator
from regraft.steps import generate as generate_step
from regraft.translate import Translator
from regraft.workflow.plan import plan
from regraft.workflow.resume import resumed
from regraft.workflow.sweep_plan import launch_for
from runs import finish, finished_steps, read_record, restoring_signals_and_logs, run_ahead, run_here, start
from stock import lines, load, translate
from toy import LEARNS, toy_pairs, write_lines

QUICK = "train.max_steps=2", "evaluate.max_length=5", "export.enabled=false", "generate.max_length=12"
PAIRS = toy_pairs(1000)
SOURCE_OF = {target: source for source, target in PAIRS}


def write_text(path, sentences):
    path.write_text("".join(f"{sentence}\n" for sentence in sentences), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    """A finished experiment that back-translates, and whose child knows both directions."""
    folder = tmp_path_factory.mktemp("learnt")
    flags = {
        "data.train": write_lines(folder / "train", PAIRS[:800]),
        "data.dev": write_lines(folder / "dev", PAIRS[800:820]),
        "data.test": write_lines(folder / "test", PAIRS[820:840]),
        "data.monolingual": write_text(folder / "mono.el", [target for _, target in PAIRS[790:940]]),
        "data.source_monolingual": write_text(folder / "mono.en", [source for source, _ in PAIRS[940:]]),
    }
    overrides = "data.source_lang=en", "data.target_lang=el", "data.both_directions=true"
    overrides += "backtranslate.rounds=1", "generate.max_length=12"
    steps = plan(
        compose([*LEARNS, *overrides], {key: str(path) for key, path in flags.items()}),
        folder / "results",
    )
    with restoring_signals_and_logs():
        run_here(launch_for([steps["report"]]), folder / "results")
    folders = {role: folder / "results" / step.folder for role, step in steps.items()}
    return folders | {"data": folder, "experiment": folder / "results" / "experiments" / "en-el"}


@pytest.fixture
def with_named_model(run_steps, learnt):
    """Run steps of a new child, with the learnt one's dev and test sets."""

    def run(last, *overrides, **paths):
        paths = {split: learnt["data"] / split for split in ("train", "dev", "test")} | paths
        return run_steps(last, *QUICK, *overrides, **paths)

    return run


@pytest.fixture
def back(learnt):
    return f"data.monolingual={learnt['data'] / 'mono.el'}", f"backtranslate.model={learnt['experiment']}"


def test_monolingual_text_is_cleaned_and_kept_clear_of_dev_and_test(run_steps, toy, tmp_path):
    corpus = run_steps("corpus")["corpus"]
    dev, test, train = (next(read_pairs(corpus / f"{stem}.jsonl")) for stem in ("dev", "test", "train"))
    text = [
        "νέο ένα",
        "",
        dev.target.upper(),
        f"  {test.target} ",
        test.source,
        train.target,
        "ΝΈΟ  ένα",
        "α" * 5001,
        "δύο",
    ]
    (tmp_path / "mono.gz").write_bytes(gzip.compress("\r\n".join(text).encode("utf-8-sig")))
    folder = run_steps("monolingual", f"data.monolingual={tmp_path / 'mono.gz'}")["monolingual"]
    assert run_steps("monolingual", f"data.monolingual={tmp_path / 'mono'}")["monolingual"] == folder
    assert [target for _, target in read_pairs(folder / "train.jsonl")] == ["νέο ένα", "δύο"]
    assert [(record["line"], record["reason"]) for record in read_jsonl(folder / "dropped.jsonl")] == [
        (2, "empty side"),
        *((line, "in dev or test") for line in (3, 4, 5)),
        (6, "in the training pairs"),
        (7, "duplicate"),
        (8, "too long"),
    ]


def test_monolingual_text_has_the_keys_of_a_corpus(run_steps, tmp_path):
    (tmp_path / "mono").write_bytes("".join(f"λέξη {number}\n" for number in range(50)).encode("cp1253"))
    given = f"data.monolingual={tmp_path / 'mono'}"
    with pytest.raises(SystemExit):
        run_steps("monolingual", given)
    [failed] = (tmp_path / "results" / "steps" / "monolingual").glob("*/failed")
    assert "line 1: not UTF-8. Save the file as UTF-8, or set data.monolingual.encoding" in failed.read_text()

    keys = "encoding=cp1253", "drop_lines=[1-5]", "train_size=7", "clean.min_length=7"
    folder = run_steps("monolingual", given, *(f"data.monolingual.{key}" for key in keys))["monolingual"]
    counts = read_record(folder / "stats.json")["texts"]["monolingual"]
    assert (counts["pairs"], counts["dropped"]) == (
        7,
        {"in drop_lines": 5, "too short": 5, "beyond data.train_size": 33},
    )


def test_text_in_the_source_language_is_refused(run_steps, tmp_path, capsys):
    greek = [" ".join(f"{target.split()[0]}{suffix}" for suffix in "αβγδεζηθ") for _, target in PAIRS[:99]]
    pairs = [(f"{source} {number}", text) for number, ((source, _), text) in enumerate(zip(PAIRS, greek, strict=False))]
    english = [" ".join(f"{source.split()[0]}{suffix}" for suffix in "abcdefgh") for source, _ in PAIRS[:99]]
    given = f"data.monolingual={write_text(tmp_path / 'mono', english)}"
    with pytest.raises(SystemExit):
        run_steps("monolingual", given, train=write_lines(tmp_path / "a", pairs))
    assert "data.monolingual: mono does not look like the el of a.en and a.el" in capsys.readouterr().err
    run_steps("monolingual", given, "data.monolingual.skip_checks=[language]", train=tmp_path / "a")


def test_monolingual_text_is_made_plain_before_it_is_held_against_test(run_steps, tmp_path):
    test = write_lines(tmp_path / "test", [("the dog's", "σκύλος's.")])
    lines = ["σκύλος&apos;s .", "γα\u0301τα μου .", "νερό μου .", "<range>", "..."]
    folder = run_steps("monolingual", f"data.monolingual={write_text(tmp_path / 'mono', lines)}", test=test)[
        "monolingual"
    ]
    counts = read_record(folder / "stats.json")["texts"]["monolingual"]
    assert [pair.target for pair in read_pairs(folder / "train.jsonl")] == ["γάτα μου.", "νερό μου."]
    assert counts["dropped"] == {"in dev or test": 1, "filler for a missing side": 2}
    assert counts["rewritten"] == {"HTML entities": 1, "spaces around punctuation": 3, "normal form NFC": 1}


@pytest.mark.parametrize(("parent", "mode"), [("t5", "replace"), ("t5", "merge"), ("marian_separate", "replace")])
def test_monolingual_text_helps_to_learn_the_vocabulary(run_steps, parents, tmp_path, parent, mode):
    mono = write_text(tmp_path / "mono", [f"ξυλόφωνο{mark} {target}" for _, target in PAIRS[:20] for mark in ".,!"])
    overrides = f"data.monolingual={mono}", "backtranslate.rounds=0", f"vocab.mode={mode}"
    folders = run_steps("vocab", *overrides, parent=parents[parent])
    tokenizer = AutoTokenizer.from_pretrained(folders["vocab"] / "tokenizer")
    assert len(tokenizer(text_target="ξυλόφωνο", add_special_tokens=False).input_ids) == 1
    assert not any(role.startswith("generate") for role in folders)


def test_a_new_network_learns_the_task(learnt):
    experiment = learnt["experiment"]
    assert read_record(experiment / "metrics.json")["test"]["chrf"] > 85
    assert translate(experiment / "model", lines(experiment / "test.src")) == lines(experiment / "test.hyp")
    model = AutoModelForSeq2SeqLM.from_pretrained(experiment / "model")
    assert model.get_encoder().embed_tokens.weight is model.lm_head.weight


def test_back_translation_pairs_real_targets_with_tagged_translations(learnt):
    pairs = list(read_pairs(learnt["generate_round1"] / "train.jsonl"))
    assert {target for _, target in pairs} <= {target for _, target in PAIRS[840:940]}
    right = [source == f"<2el> <bt> {SOURCE_OF[target]}" for source, target in pairs]
    assert sum(right) > 50
    other_way = list(read_pairs(learnt["generate_round1_reversed"] / "train.jsonl"))
    assert sum(SOURCE_OF.get(source.removeprefix("<2en> <bt> ")) == target for source, target in other_way) > 30

    metrics = read_record(learnt["experiment"] / "metrics.json")
    assert metrics["train"]["pairs_per_epoch"] == {
        "train": 800,
        "train-reversed": 800,
        "backtranslated.monolingual": len(pairs),
        "backtranslated_reversed.source_monolingual": len(other_way),
    }
    assert metrics["train"]["start"]["dev_loss"] == pytest.approx(metrics["train_round1"]["dev_loss"])
    assert "<bt>" in AutoTokenizer.from_pretrained(learnt["experiment"] / "model").tokenize("<2el> <bt> dog")
    rules = "".join(path.read_text() for path in (PIPELINE / "workflow" / "rules").glob("*.smk"))
    declared = re.findall(r'steps\.output\("(\w+)/\{key}/(.+)"\)', rules)
    outputs = [folder / file for folder in learnt.values() for step, file in declared if step == folder.parent.name]
    assert outputs and all(map(Path.exists, outputs))
    assert "synthetic, round1" in (learnt["experiment"] / "report.html").read_text()
    assert f"{len(pairs)} pairs, back-translated" in (learnt["experiment"] / "model" / "README.md").read_text()


def test_no_sentence_of_dev_or_test_reaches_any_training(learnt):
    held_out = {text for pair in PAIRS[800:840] for text in pair}
    for role in ("corpus", "monolingual", "generate_round1", "generate_round1_reversed"):
        texts = {re.sub(r"<\w+> ", "", text) for pair in read_pairs(learnt[role] / "train.jsonl") for text in pair}
        assert texts and texts.isdisjoint(held_out)
    published = list(read_jsonl(learnt["experiment"] / "dropped.jsonl"))
    assert sum((record["file"], record["reason"]) == ("mono.el", "in dev or test") for record in published) >= 40


def test_each_round_goes_on_from_the_last_and_the_child_keeps_its_one_direction(configure, tmp_path):
    mono = f"data.monolingual={write_text(tmp_path / 'mono', ['νέο'])}"
    one, two = (plan(configure(mono, f"backtranslate.rounds={rounds}"), tmp_path) for rounds in (1, 2))
    assert one["generate_round1"].key == two["generate_round1"].key
    assert two["generate_round2"].inputs["model"] is two["train"].inputs["start"] is two["train_round2"]
    assert two["train_round2"].inputs["start"] is two["train_round1"]
    assert two["train_round2"].inputs["backtranslated"] is two["tokenize_round1"]
    assert two["train"].inputs["backtranslated"] is two["tokenize_round2"]
    for role, weights, devs in [("train_round2", [1, 1], ["dev.reversed"]), ("train", [1, 0], [])]:
        assert (two[role].settings["weights"], two[role].settings["devs"]) == (weights, devs)
    assert (two["generate_round1"].settings["prefix"], two["generate_round1"].settings["tag"]) == ("<2en> ", "<bt>")


def test_a_named_reverse_model_is_asked_with_its_own_tag(with_named_model, back, learnt, tmp_path):
    folders = with_named_model("report", *back)
    pairs = list(read_pairs(folders["generate_round1"] / "train.jsonl"))
    reverse = Translator(learnt["experiment"], raw=True, beam=1, target_lang="en")
    same = map(str.__eq__, reverse.translate(target for _, target in pairs), (source[5:] for source, _ in pairs))
    assert sum(same) > 0.9 * len(pairs) > 70  # the others looped, and were searched again
    assert "train_round1" not in folders
    assert Translator(tmp_path / "results" / "experiments" / "en-el").languages == ("en", "el")


@pytest.mark.parametrize("kind", ["marian", "m2m100", "nllb", "bart"])
def test_a_stock_model_translates_as_its_baseline_does(run_steps, parents, monkeypatch, tmp_path, kind):
    monkeypatch.setattr(generation, "_problem", lambda *_: "")  # random weights give nothing but loops
    # With its small weights, the parent would give one output whatever it is asked.
    model, _, ids = load(parent := shutil.copytree(parents[kind], tmp_path / "parent"))
    for name, weight in model.named_parameters():
        weight.data *= 6 if name.endswith("proj.weight") else 1
    model.lm_head.weight.data[len(ids) :] = 0  # spare rows, which no real parent chooses and no child has
    model.save_pretrained(parent)
    settings = "train.max_steps=0", "vocab.mode=keep", "evaluate.beam=2", "evaluate.max_length=5"
    folders = run_steps("evaluate", *settings, parent=parent)
    generator = Generator(folders["parent"] / "model", GenerateConfig(beam=2, max_length=5), ["en", "el"], None)
    sources, outputs = (lines(folders["evaluate"] / f"test.{suffix}") for suffix in ("src", "hyp"))
    assert len(set(outputs)) > 3
    assert [output.text for output in generator.translate(sources)] == [output.strip() for output in outputs]


def test_a_stopped_generation_resumes_by_shard(with_named_model, back, monkeypatch, tmp_path):
    monkeypatch.setattr(generate_step, "SHARD_SENTENCES", 30)
    whole = with_named_model("generate_round1", *back, results=tmp_path / "whole")["generate_round1"]
    shard_sizes, translate_shard = [], Generator.translate

    def warned_in_the_second_shard(self, texts, tag):
        shard_sizes.append(len(texts))
        signals.received[:] = [signal.SIGURG] * (len(shard_sizes) == 2)
        return translate_shard(self, texts, tag)

    monkeypatch.setattr(Generator, "translate", warned_in_the_second_shard)
    with pytest.raises(SystemExit, match="75"):
        with_named_model("generate_round1", *back)
    folder = with_named_model("generate_round1", *back)["generate_round1"]
    assert shard_sizes == [30, 30, 30, 10]
    assert "resuming after 60 sentences" in (folder / "log").read_text()
    assert (folder / "train.jsonl").read_bytes() == (whole / "train.jsonl").read_bytes()


@pytest.mark.slow
def test_ranks_share_the_shards_and_give_the_same_pairs(with_named_model, learnt, tmp_path):
    mono = write_text(tmp_path / "mono", [target for _, target in toy_pairs(2900, seed=5)])
    back = f"data.monolingual={mono}", f"backtranslate.model={learnt['experiment']}"
    alone, shared = (
        with_named_model("generate_round1", *back, f"train.devices={ranks}", results=tmp_path / str(ranks))
        for ranks in (1, 2)
    )
    assert len(list((shared["generate_round1"] / "checkpoints").iterdir())) == 3
    assert len({(folders["generate_round1"] / "train.jsonl").read_bytes() for folders in (alone, shared)}) == 1


@pytest.mark.slow
def test_one_command_back_translates_distills_and_tunes(learnt, tmp_path):
    data = learnt["data"]
    sets = [f"data.{split}={data / split}" for split in ("train", "dev", "test")]
    texts = f"data.monolingual={data / 'mono.el'}", f"distill.teacher={learnt['experiment']}"
    settings = "data.source_lang=en", "data.target_lang=el", "generate.max_length=12", "tune.epochs=1", *LEARNS
    overrides = *sets, *texts, *settings, "backtranslate.rounds=1", "recipe=low_resource"
    finish(start("regraft", "run", *overrides, cwd=tmp_path))
    metrics = read_record(tmp_path / "results" / "experiments" / "en-el" / "metrics.json")
    assert {"distilled.train", "backtranslated.monolingual"} < metrics["train_all"]["pairs_per_epoch"].keys()
    assert metrics["test"]["chrf"] > 80

    before = finished_steps(tmp_path / "results")
    run_ahead(tmp_path, [*overrides, "tune.epochs=2"], "report")
    rerun = sorted(folder.parent.name for folder in finished_steps(tmp_path / "results") - before)
    assert rerun == ["evaluate", "report", "score", "train"]


def test_a_stopped_run_with_synthetic_pairs_is_resumed_on_its_stored_steps(with_named_model, back, tmp_path):
    folders = with_named_model("train", *back, "tune.epochs=0.01")
    launch = resumed(folders["report"].name, [], tmp_path / "results")
    assert [job.step for job in launch.pending(tmp_path / "results")] == ["evaluate", "score", "report"]
    assert launch.targets == [f"steps/report/{folders['report'].name}"]


def test_useless_translations_stop_the_run_with_their_reasons(with_named_model, back, tmp_path):
    with pytest.raises(SystemExit):
        with_named_model("generate_round1", *back, "generate.max_length=2")
    [failed] = (tmp_path / "results" / "steps" / "generate").glob("*/failed")
    assert "100 of 100 translations are of no use (dropped: 100 cut at the length limit)" in failed.read_text()


def test_a_student_starts_from_its_teacher_and_learns_only_its_translations(with_named_model, learnt, tmp_path):
    text = f"data.source_monolingual={learnt['data'] / 'mono.en'}"
    student = "recipe=student", f"distill.teacher={learnt['experiment']}", "generate.beam=2"
    small = (
        "remap.decoder_layers=1",
        "train.max_steps=100",
        "train.batch_tokens=256",
        "evaluate.max_length=9",
        "name=student",
    )
    folders = with_named_model("report", *student, text, *small, parent=None)
    assert folders["parent"] == folders["teacher"]
    pairs = list(read_pairs(folders["generate_distilled"] / "train.jsonl"))
    teacher = Translator(learnt["experiment"], raw=True, beam=2, target_lang="el", precision="int8")
    same = map(str.__eq__, teacher.translate(source for source, _ in pairs), (target for _, target in pairs))
    assert sum(same) > 0.95 * len(pairs) > 780

    experiment = tmp_path / "results" / "experiments" / "student"
    metrics = read_record(experiment / "metrics.json")
    assert [name for name, count in metrics["train"]["pairs_per_epoch"].items() if count] == [
        "distilled.train",
        "distilled.source_monolingual",
    ]
    assert metrics["test"]["chrf"] > 70
    assert metrics["train"]["start"]["dev_chrf"] < metrics["train"]["dev_chrf"]
    assert "translated by the teacher" in (experiment / "model" / "README.md").read_text()
    assert translate(experiment / "model", lines(experiment / "test.src")) == lines(experiment / "test.hyp")


def test_a_score_leaves_out_the_sources_that_the_teacher_saw(with_named_model, learnt, tmp_path):
    seen = write_lines(tmp_path / "seen", [*PAIRS[:5], ("another source", PAIRS[5][1])])
    folders = with_named_model("score", f"distill.teacher={learnt['experiment']}", "train.max_steps=0", test=seen)
    assert read_record(folders["score"] / "stats.json")["test"]["seen_lines"] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("kind", "layers"), [("t5", "decoder.block"), ("flan", "decoder.block"), ("new", "model.decoder.layers")]
)
def test_a_shallower_model_has_the_chosen_layers_of_its_parent(run_steps, parents, tmp_path, kind, layers):
    deep = tmp_path / "deep"
    source = (
        run_steps("remap", "parent=scratch_tiny", parent=None)["remap"] / "model" if kind == "new" else parents[kind]
    )
    depth = {"decoder_layers" if kind == "new" else "num_decoder_layers": 5}
    AutoModelForSeq2SeqLM.from_pretrained(source, **depth).save_pretrained(deep)
    AutoTokenizer.from_pretrained(source).save_pretrained(deep)

    folders = run_steps("export", *QUICK[:2], "remap.decoder_layers=3", "remap.encoder_layers=99", parent=deep)
    before, after = (load_file(folders[role] / "model" / "model.safetensors") for role in ("parent", "remap"))
    renamed = {
        name.replace(f"{layers}.{old}.", f"{layers}.{new}."): tensor
        for name, tensor in before.items()
        for new, old in enumerate([0, 2, 4])
        if name.startswith(f"{layers}.{old}.")
    }
    assert renamed.keys() == {name for name in after if name.startswith(layers)}
    assert all(torch.equal(tensor, after[name]) for name, tensor in renamed.items())
    assert {name for name in before if "encoder." in name} == {name for name in after if "encoder." in name}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["recipe=student"], "A student needs a teacher"),
        (["backtranslate.model=a/b"], "backtranslate.model does nothing without data.monolingual"),
        (["distill.teacher=./nowhere"], "distill.teacher: './nowhere' is not a folder"),
        (["data.monolingual=nowhere"], "nowhere is not a file"),
        (["data.monolingual.encoding=cp1252"], "data.monolingual has keys but no path"),
        (["data.monolingual.weight=2"], "data.monolingual.weight is not a config key"),
        (["data.monolingual=text.jsonl"], "is a .jsonl file. Give plain text"),
        (["backtranslate.tag=back"], "must be a tag such as <bt>"),
    ],
)
def test_what_cannot_work_is_refused_before_any_step(run_steps, tmp_path, overrides, message):
    (tmp_path / "text.jsonl").touch()
    with pytest.raises(InputError, match=re.escape(message)):
        run_steps("corpus", f"data.root={tmp_path}", *overrides)
