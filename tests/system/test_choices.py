"""What the plain command chooses, from the probe of the parent to the published config."""

import json
import shutil

import pytest
import yaml

from regraft.base.choices import Choices, agreed
from regraft.config.compose import compose
from regraft.config.schema import VocabConfig
from regraft.corpus import scarcity
from regraft.steps import probe, remap_choices
from regraft.steps.probe import probe as try_parent
from regraft.steps.vocab_choices import choose_vocab
from regraft.training import epochs
from regraft.vocabulary.hf_tokenizer import load_tokenizer, read_vocabulary
from regraft.workflow.plan import plan
from regraft.workflow.sweep_plan import launch_for
from runs import read_record, run_here
from toy import LEARNS, toy_pairs, write_lines

BRIEF = "train.max_steps=2", "evaluate.beam=1", "evaluate.max_length=9", "export.enabled=false"
GERMAN = {"translation_en_to_de": {"prefix": "translate English to German: "}}


@pytest.fixture
def able(run_shared):
    """A model that translates the toy task, in a folder that says nothing of its languages."""
    return run_shared("train", *LEARNS, parent=None)["train"] / "model"


@pytest.fixture
def listing(parents, tmp_path):
    """Copy a parent, and have its config list these tasks."""

    def listing(kind, tasks):
        file = shutil.copytree(parents[kind], tmp_path / kind) / "config.json"
        file.write_text(json.dumps(json.loads(file.read_bytes()) | {"task_specific_params": tasks}))
        return file.parent

    return listing


def values(choices):
    return {key: choice["value"] for key, choice in choices.items()}


def metrics_of(steps):
    return read_record(steps["report"].parents[2] / "experiments" / "en-el" / "metrics.json")


def repeated(experiment, folder):
    """Run an experiment's published config in a new results folder."""
    (folder / "experiment").mkdir()
    (folder / "experiment" / "again.yaml").write_bytes((experiment / "config.yaml").read_bytes())
    report = plan(compose(["experiment=again"], config_dir=folder), folder / "elsewhere", folder)["report"]
    run_here(launch_for([report]), folder / "elsewhere", report)
    return folder / "elsewhere" / "experiments" / experiment.name


def test_a_parent_that_translates_is_kept_changed_gently_and_scored(run_steps, able, capsys):
    metrics = metrics_of(run_steps("report", *BRIEF, parent=able))
    chosen = values(metrics["choices"])
    assert (metrics["probe"]["skill"], chosen["vocab.mode"], chosen["train.best_by"]) == ("translates", "keep", "chrf")
    assert (chosen["train.lr"], chosen["train.embedding_factor"]) == (pytest.approx(0.3 * 0.1 / 64), 1)
    assert metrics["baselines"]["parent"]["test"]["chrf"] > 80
    printed = capsys.readouterr().err
    assert "vocab: chose vocab.mode=keep: the parent translates this pair already\n" in printed
    assert "vocab (parent baseline)" not in printed


def test_a_training_that_harms_an_able_parent_gives_the_parent(run_steps, able):
    metrics = metrics_of(run_steps("report", *BRIEF, "train.lr=1", "train.warmup_steps=0", parent=able))
    assert "train.lr" not in metrics["choices"]
    assert metrics["test"]["chrf"] == metrics["baselines"]["parent"]["test"]["chrf"] > 80


def test_a_parent_that_beats_a_child_with_another_vocabulary_is_the_result(run_steps, able, tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "LEAD_OF_TRANSLATING", 101)  # so the vocabulary is merged
    pairs = write_lines(
        tmp_path / "pairs", [*toy_pairs(400), *[(f"ox {n} mule", f"βόδι {n} μουλάρι") for n in range(9)]]
    )
    harmful = "train.max_steps=2", "train.lr=1", "train.warmup_steps=0", "remap.init=random", "evaluate.beam=1"
    metrics = metrics_of(run_steps("report", *harmful, "evaluate.max_length=9", parent=able, train=pairs))
    first, contest = tmp_path / "results" / "experiments" / "en-el", metrics["train"]["contest"]
    assert metrics["choices"]["vocab.mode"]["value"] == "merge"
    assert contest["parent_won"]
    assert contest["child_chrf"] < contest["parent_chrf"]
    assert metrics["test"]["chrf"] == metrics["baselines"]["parent"]["test"]["chrf"] > 80
    assert metrics["verdict"][0].endswith("so the result is the parent as it was.")
    assert "in mode `keep`, for 0 updates" in (first / "model" / "README.md").read_text()
    for folder in ("model", "ctranslate2"):
        assert load_tokenizer(first / folder).get_vocab() == load_tokenizer(able).get_vocab()

    again = repeated(first, tmp_path)
    for file in ("model/model.safetensors", "test.hyp", "config.yaml"):
        assert (again / file).read_bytes() == (first / file).read_bytes()


@pytest.mark.parametrize(
    ("overrides", "competes"),
    [
        ([], True),
        (["tune.epochs=1"], True),
        (["vocab.mode=merge"], False),
        (["vocab.extra_tokens=<b>"], False),
        (["remap.decoder_layers=1"], False),
        (["data.both_directions=true"], False),
        (["train.max_steps=0"], False),
    ],
)
def test_the_parent_competes_unless_the_user_asks_for_what_it_is_not(configure, listing, tmp_path, overrides, competes):
    steps = plan(configure(*overrides, parent=listing("marian", None)), tmp_path)
    assert ("parent_remap" in steps["train"].inputs) == competes
    if competes:
        assert steps["train"].inputs["parent_remap"].key == steps["evaluate_parent"].inputs["remap"].key


def test_no_key_of_a_baseline_repeats_the_training(configure, listing, tmp_path):
    parent, changes = listing("marian", None), ("seed=1", "baselines.parent=false", "baselines.parent_prefix=go")
    assert len({plan(configure(change, parent=parent), tmp_path)["train"].key for change in changes}) == 1


@pytest.mark.parametrize(
    ("kind", "overrides", "is_measured"),
    [
        ("marian", [], True),
        ("nllb", ["train.epochs=1"], True),
        ("t5", [], False),
        ("marian", ["train.lr=0.001"], False),
        ("marian", ["train.max_steps=9"], False),
    ],
)
def test_other_families_than_t5_get_a_measured_rate(configure, parents, tmp_path, kind, overrides, is_measured):
    assert ("trials" in plan(configure(*overrides, parent=parents[kind]), tmp_path)) == is_measured


@pytest.mark.parametrize("is_scarce", [True, False])
def test_scarce_pairs_get_fewer_pieces_and_layers_and_more_passes(run_steps, tmp_path, monkeypatch, is_scarce):
    monkeypatch.setattr(scarcity, "LONG_SENTENCE", 2 if is_scarce else 18)
    monkeypatch.setattr(remap_choices, "FEWEST_BYTES", 1000)
    monkeypatch.setattr(remap_choices, "SHALLOW_DECODER", 1)
    monkeypatch.setattr(epochs, "FEWEST_UPDATES", 0)
    steps = run_steps("train", "train.step_limit=2")
    chosen = values(agreed(read_record(steps[step] / "stats.json")["choices"] for step in ("vocab", "remap", "train")))
    keys = "vocab.bytes_per_piece", "remap.decoder_layers", "train.epochs", "train.best_by"
    assert [chosen.get(key) for key in keys] == ([275, 1, 12, "chrf"] if is_scarce else [None, 2, 2, "loss"])
    config = json.loads((steps["train"] / "model" / "config.json").read_bytes())
    assert config["num_decoder_layers"] == chosen["remap.decoder_layers"]


def test_a_decoder_that_knows_the_target_language_keeps_its_layers(run_steps, monkeypatch):
    monkeypatch.setattr(scarcity, "LONG_SENTENCE", 2)
    monkeypatch.setattr(remap_choices, "FEWEST_BYTES", 1000)
    monkeypatch.setattr(remap_choices, "SHALLOW_DECODER", 1)
    steps = run_steps("remap", "vocab.mode=keep")
    assert values(read_record(steps["remap"] / "stats.json")["choices"]) == {"remap.decoder_layers": 2}


@pytest.mark.parametrize(("kind", "tasks"), [("marian", None), ("nllb", GERMAN)])
def test_a_parent_that_is_lost_is_grafted_and_gets_no_baseline(run_steps, listing, kind, tasks):
    metrics = metrics_of(run_steps("report", *BRIEF, parent=listing(kind, tasks)))
    assert (metrics["probe"]["skill"], metrics["choices"]["vocab.mode"]["value"]) == ("none", "replace")
    assert metrics["baselines"] == {}
    assert metrics["train"]["contest"] is None


def test_writing_the_targets_script_is_no_skill(shared_steps, monkeypatch):
    steps = shared_steps("remap")
    monkeypatch.setattr("regraft.steps.probe._translate", lambda *given: ["σκύλος γάτα νερό"] * len(given[-1]))
    found = try_parent("", steps["corpus"], steps["parent"])
    assert found["chrf"] > found["copying_chrf"] + 5 and found["skill"] == "none"


def test_the_published_config_has_the_choices_and_repeats_the_run(run_steps, tmp_path):
    steps = run_steps("report", *BRIEF, "train.adam_beta1=0.5")
    first, chosen = tmp_path / "results" / "experiments" / "en-el", values(metrics_of(steps)["choices"])
    assert (chosen["train.embedding_factor"], chosen["train.lr"], "train.adam_beta1" in chosen) == (8, 0.01, False)
    stored = yaml.safe_load((first / "config.yaml").read_text())
    assert all(stored[key.split(".")[0]][key.split(".")[1]] == value for key, value in chosen.items())

    again = repeated(first, tmp_path)
    assert read_record(again / "metrics.json")["choices"] == {}
    for file in ("model/model.safetensors", "test.hyp", "config.yaml"):
        assert (again / file).read_bytes() == (first / file).read_bytes()


@pytest.mark.parametrize(
    ("overrides", "is_tried"),
    [
        ([], False),
        (["data.target_lang=de"], True),
        (["parent.prefix=to Greek: "], True),
        (["data.target_lang=de", "vocab.mode=replace"], True),
        (["data.target_lang=de", "vocab.mode=replace", "baselines.parent=false"], False),
    ],
)
def test_a_parent_is_tried_only_where_it_may_know_the_pair(configure, listing, tmp_path, overrides, is_tried):
    pairs = write_lines(tmp_path / "pairs", toy_pairs(9))
    shutil.copyfile(pairs.with_suffix(".el"), pairs.with_suffix(".de"))
    steps = plan(configure(*overrides, train=pairs, parent=listing("t5", GERMAN)), tmp_path)
    assert ("probe" in steps, "score_parent" in steps) == (is_tried, is_tried)


def test_a_kept_vocabulary_gets_the_prompt_and_the_lacking_characters(run_steps, listing, tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "LEAD_OF_TRANSLATING", -100)
    pairs = write_lines(tmp_path / "code", [(f"{source} ｛x｝", f"{source[::-1]} œ") for source, _ in toy_pairs(60)])
    pairs.with_suffix(".el").rename(pairs.with_suffix(".de"))
    steps = run_steps("vocab", "data.target_lang=de", train=pairs, parent=listing("t5", GERMAN))
    stats = read_record(steps["vocab"] / "stats.json")
    chosen = values(stats["choices"])
    assert (chosen["vocab.mode"], chosen["parent.prefix"]) == ("keep", "translate English to German: ")
    assert {"{", "}", "œ"} <= set(chosen["vocab.extra_tokens"].split()), "as the tokenizer normalises them"
    assert stats["target"]["parent"]["unknown_share"] > stats["target"]["child"]["unknown_share"] == 0
    tokenizer = load_tokenizer(steps["vocab"] / "tokenizer")
    assert tokenizer.decode(tokenizer.encode("dog {œ}"), skip_special_tokens=True) == "dog {œ}"


@pytest.mark.parametrize(
    ("skill", "given", "overrides", "mode"),
    [
        ("none", {}, [], "replace"),
        ("some", {}, [], "merge"),
        ("translates", {}, [], "keep"),
        ("translates", {"mode": "trim"}, [], "trim"),
        ("translates", {"size": 8000}, [], "replace"),
        ("translates", {"extra_tokens": "<b>"}, [], "merge"),
        ("translates", {}, ["data.both_directions=true"], "merge"),
    ],
)
def test_the_vocabularys_mode(shared_steps, parents, skill, given, overrides, mode):
    corpus, choices = shared_steps("corpus", *overrides)["corpus"], Choices()
    tried = {"skill": skill, "finding": "found"}
    cfg = choose_vocab(VocabConfig(**given), tried, read_vocabulary(parents["t5"]), corpus, False, False, choices)
    assert cfg.mode == mode
    assert all(getattr(cfg, name) == value and f"vocab.{name}" not in choices for name, value in given.items())


def test_a_key_for_which_two_trainings_chose_differently_is_not_published():
    first = {"train.lr": {"value": 1, "reason": "a"}, "train.best_by": {"value": "loss", "reason": "b"}}
    second = {"train.lr": {"value": 2, "reason": "a"}, "train.best_by": {"value": "loss", "reason": "b"}}
    assert values(agreed([first, second])) == {"train.best_by": "loss"}
