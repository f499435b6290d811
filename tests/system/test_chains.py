"""New networks, and experiments as parents."""

import re

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSeq2SeqLM

from regraft.base.errors import InputError
from regraft.config.compose import compose
from regraft.corpus.fingerprints import seen_lines
from regraft.workflow.plan import plan
from regraft.workflow.sweep_plan import launch_for
from runs import read_record
from stock import lines, translate
from toy import toy_pairs, write_lines

QUICK = "train.max_steps=2", "evaluate.max_length=5", "export.enabled=false"


@pytest.fixture
def configs(tmp_path, toy):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "first.yaml").write_text(
        "defaults: [{override /parent: scratch_tiny}]\n"
        "data: {source_lang: el, target_lang: en, train: toy}\n"
        "train: {max_steps: 3, precision: fp32}\nevaluate: {max_length: 5}\n"
    )
    (tmp_path / "experiment" / "loop.yaml").write_text(
        "parent: {experiment: loop}\ndata: {source_lang: el, target_lang: en, train: toy}\n"
    )
    return {"config_dir": tmp_path, "parent": None}


def weights(folder):
    return load_file(folder / "model" / "model.safetensors")


@pytest.mark.slow
def test_a_new_network_learns_the_task_with_a_vocabulary_for_each_side(run_steps, tmp_path):
    """test_generation.py has one with a shared vocabulary."""
    settings = "parent=scratch_tiny", "vocab.separate=true", "train.max_steps=200", "train.warmup_steps=30"
    run_steps(
        "report", *settings, "evaluate.max_length=9", parent=None, train=write_lines(tmp_path / "a", toy_pairs(900))
    )
    experiment = tmp_path / "results" / "experiments" / "en-el"
    assert read_record(experiment / "metrics.json")["test"]["chrf"] > 85
    assert translate(experiment / "model", lines(experiment / "test.src")) == lines(experiment / "test.hyp")
    model = AutoModelForSeq2SeqLM.from_pretrained(experiment / "model")
    assert model.get_encoder().embed_tokens.weight is not model.lm_head.weight


def test_the_seed_draws_the_network_but_not_its_vocabulary(run_steps):
    first, second = (run_steps("remap", "parent=scratch_tiny", f"seed={seed}", parent=None) for seed in (1, 2))
    assert first["vocab"] == second["vocab"]
    name = "model.encoder.layers.0.fc1.weight"
    assert not torch.equal(weights(first["remap"])[name], weights(second["remap"])[name])


def test_scratch_base_is_transformer_base(run_steps):
    config = (run_steps("vocab", "parent=scratch_base", parent=None)["vocab"] / "tokenizer" / "config.json").read_text()
    for entry in ('"d_model": 512', '"decoder_layers": 6', '"encoder_ffn_dim": 2048', '"encoder_attention_heads": 8'):
        assert entry in config


def test_a_parent_experiment_is_trained_once_for_all_its_children(run_steps, configure, configs, toy, tmp_path):
    chained = "parent.experiment=first", f"data.root={toy.parent}"
    folders = run_steps("report", *QUICK, *chained, **configs)
    first = tmp_path / "results" / "experiments" / "first"
    assert weights(folders["parent"]).keys() == weights(first).keys()
    assert all(torch.equal(tensor, weights(first)[name]) for name, tensor in weights(folders["parent"]).items())
    assert "The experiment `first`" in (first.parent / "en-el" / "model" / "README.md").read_text()

    sibling = plan(configure(*QUICK, *chained, "vocab.mode=merge", **configs), tmp_path / "results", tmp_path)
    to_run = [job.step for job in launch_for([sibling["report"]]).pending(tmp_path / "results")]
    assert to_run == ["vocab", "remap", "tokenize", "train", "evaluate", "score", "report"]


def test_a_parent_that_joins_the_run_passes_on_its_monolingual_text_as_seen(run_steps, configs, toy, tmp_path):
    (text := tmp_path / "text.en").write_text("a zebra runs\n")
    (tmp_path / "experiment" / "read.yaml").write_text(
        "defaults: [{override /parent: scratch_tiny}]\ntrain: {max_steps: 0}\nbacktranslate: {rounds: 0}\n"
        f"data: {{source_lang: el, target_lang: en, train: {toy}, monolingual: {text}}}\n"
    )
    parent = run_steps("parent", "parent.experiment=read", **configs)["parent"]
    assert seen_lines(parent, ["a zebra sleeps", "a zebra runs"]) == [2]


def test_a_finished_run_is_trained_further(run_steps, tmp_path):
    run_steps("report", *QUICK, "name=day 1")
    folders = run_steps("remap", "parent.experiment=day 1", "vocab.mode=keep", parent=None)
    before, after = weights(tmp_path / "results" / "experiments" / "day 1"), weights(folders["remap"])
    assert before.keys() == after.keys()
    assert all(torch.equal(before[name], after[name]) for name in before)
    stats = read_record(folders["parent"] / "stats.json")
    assert (stats["experiment"], stats["licence"]) == ("day 1", "cc0-1.0")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["parent.experiment=frist"], "Did you mean first?"),
        (["parent.experiment=loop"], "loop would replace its own parent"),
        (["parent.experiment=en-el"], "en-el would replace its own parent"),
        (["parent.experiment=first", "parent.model=t5"], "Choose one"),
        (["parent=scratch_tiny", "vocab.mode=merge"], "no vocabulary to keep"),
        (["parent=scratch_tiny", "network.heads=3"], "a multiple of network.heads"),
    ],
)
def test_an_impossible_parent_is_refused(run_steps, configs, toy, overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        run_steps("corpus", *overrides, f"data.root={toy.parent}", **configs)


def test_a_parent_on_the_command_line_wins_over_the_files():
    assert compose(["experiment=chain_child"], {"parent.model": "mine"}).parent.experiment is None
