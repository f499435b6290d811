"""The train step, its updates, and its loop."""

import io
import os
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

from regraft.base.errors import InputError
from regraft.base.step_folder import saved_updates
from regraft.batches.batching import Updates
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import MixConfig
from regraft.models import hardware
from regraft.models.io import load_model
from regraft.models.ranks import Ranks
from regraft.parents.families import FAMILIES
from regraft.reports import summary
from regraft.training import checkpoints, optimizer
from regraft.training.loop import Loop
from regraft.training.optimizer import adamw, clip_and_step, schedule
from regraft.training.trainer import Trainer
from regraft.training.updater import Update
from runs import read_record
from toy import toy_pairs, write_lines
from trainings import interrupt, same, saved_parameters


@pytest.fixture
def new_trainer(shared_steps, once, configure):
    """Return a new trainer with the given settings, and the training pairs."""
    defaults = once("train defaults", lambda: configure().train)

    def new_trainer(kind="t5", **settings):
        folders = shared_steps("train", "train.max_steps=0", kind=kind)
        model = load_model(folders["remap"] / "model", dropout=0.0)
        return Trainer(model, replace(defaults, **settings)), TokenizedPairs(folders["tokenize"], "train")

    return new_trainer


def gradient(trainer, pairs):
    """Return the loss and the gradient of one update on pairs of mixed lengths."""
    seen = []
    trainer.optimizer.register_step_pre_hook(
        lambda *_: seen.extend(parameter.grad.flatten().cpu() for parameter in trainer.model.parameters())
    )
    return trainer.update(pairs, pairs.rows[:20], rate=0.01)().loss, torch.cat(seen)


def adams_mean(trainer):
    state = trainer.optimizer.state
    return torch.cat([state[parameter]["exp_avg"].flatten().cpu() for parameter in trainer.model.parameters()])


@pytest.mark.parametrize(
    "limit", [{"max_sentences": 1}, {"max_sentences": 3}, {"max_tokens": 17}, {"gradient_checkpointing": True}]
)
def test_neither_padding_nor_accumulation_changes_the_update(new_trainer, limit):
    whole, parts = (gradient(*new_trainer(label_smoothing=0.1, clip_norm=None, **given)) for given in ({}, limit))
    torch.testing.assert_close(parts, whole, rtol=1e-4, atol=1e-6)


def test_the_loss_is_that_of_transformers(new_trainer):
    trainer, pairs = new_trainer()
    source, labels = (
        torch.tensor(side.padded(pairs.rows, pad), device=trainer.device)
        for side, pad in ((pairs.source, 0), (pairs.target, -100))
    )
    stock = trainer.model(input_ids=source, attention_mask=source != 0, labels=labels).loss
    assert trainer.loss(pairs) == pytest.approx(stock.item(), rel=1e-5)


def test_clipping_and_smoothing_take_effect(new_trainer):
    loss, unclipped = gradient(*new_trainer(clip_norm=None))
    trainer, pairs = new_trainer(clip_norm=0.01)
    trainer.update(pairs, pairs.rows[:20], rate=0.01)
    # Adam's first mean is a tenth of the gradient that it was given.
    torch.testing.assert_close(10 * adams_mean(trainer), 0.01 * unclipped / unclipped.norm(), rtol=1e-3, atol=1e-8)
    assert unclipped.norm() > 0.1
    assert gradient(*new_trainer(label_smoothing=0.5))[0] != pytest.approx(loss, rel=1e-3)


def test_rate_and_decay_are_relative_to_each_tensor(new_trainer):
    def update(**settings):
        trainer, pairs = new_trainer(**settings)
        trainer.update(pairs, pairs.rows[:20], rate=0.01)
        return trainer.model.parameters()

    for start, plain, decayed in zip(
        new_trainer()[0].model.parameters(), update(), update(weight_decay=2.0), strict=True
    ):
        # Adam's first step moves a parameter by the whole rate.
        assert (plain - start).abs().max().item() == pytest.approx(0.01 * start.square().mean().sqrt().item(), rel=0.01)
        torch.testing.assert_close(plain - decayed, 0.02 * start * (start.ndim > 1), rtol=0, atol=1e-6)


@pytest.mark.parametrize(("kind", "tables"), [("t5", 1), ("flan", 2), ("marian", 1), ("marian_separate", 2)])
def test_the_embedding_factor_speeds_up_only_the_tables_of_pieces(new_trainer, kind, tables):
    def changes(factor):
        trainer, pairs = new_trainer(kind, embedding_factor=factor)
        start = deepcopy(trainer.parameters)
        trainer.update(pairs, pairs.rows[:20], rate=0.01)
        return {name: (parameter - start[name]).detach() for name, parameter in trainer.parameters.items()}

    plain, faster = changes(1), changes(6)
    names = {name for name in plain if name.endswith(("shared.weight", "embed_tokens.weight", "lm_head.weight"))}
    assert len(names) == tables
    for name in plain:
        torch.testing.assert_close(faster[name], plain[name] * (6 if name in names else 1), rtol=0.01, atol=1e-5)


def test_marians_start_row_does_not_move(new_trainer):
    trainer, pairs = new_trainer("marian")
    table = trainer.model.get_output_embeddings().weight
    start = table.detach().clone()
    trainer.update(pairs, pairs.rows[:20], rate=0.01)
    assert (table == start).all(dim=1).nonzero().flatten().tolist() == [trainer.model.config.pad_token_id]


def test_each_update_has_its_own_dropout(training, monkeypatch):
    update, draws = Trainer.update, set()
    monkeypatch.setattr(Trainer, "update", lambda *arguments: draws.add(torch.rand(1).item()) or update(*arguments))
    training("marian", max_steps=3).run()
    assert len(draws) == 3


def test_adam_beta1_sets_the_momentum(new_trainer):
    trainer, pairs = new_trainer(adam_beta1=0.7, clip_norm=None)
    _, first = gradient(trainer, pairs)
    torch.testing.assert_close(adams_mean(trainer), 0.3 * first)


def test_on_a_cpu_the_optimizer_is_torchs_to_the_last_bit():
    ours = torch.nn.Sequential(torch.nn.Linear(37, 19), torch.nn.LayerNorm(19))
    theirs, ours_optimizer = deepcopy(ours), adamw(ours, 0.1, relative=True)
    groups = [
        {"params": [parameter], "lr": 0.01 * group["scale"], "weight_decay": group["weight_decay"] / group["scale"]}
        for parameter, group in zip(theirs.parameters(), ours_optimizer.param_groups, strict=True)
    ]
    stock = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    for inputs in torch.randn(3, 5, 37):
        for model in (ours, theirs):
            model(inputs).sin().sum().backward()
        clip_and_step(ours_optimizer, torch.zeros(()), 0.01, None)
        stock.step()
    assert same(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("elements", [2**26, 40_000])
def test_pooled_groups_make_the_same_updates_in_few_steps(new_trainer, monkeypatch, elements):
    monkeypatch.setattr(optimizer, "POOLED_ELEMENTS", elements)

    def train(pooled):
        trainer, pairs = new_trainer(weight_decay=0.5, clip_norm=0.1, freeze=["*.SelfAttention.q.*"], freeze_steps=1)
        trainer.optimizer.pools_groups = pooled
        for done in range(2):
            trainer.enter_phase(done)
            trainer.update(pairs, pairs.rows[:20], rate=0.01)
        parameters = deepcopy(trainer.parameters)
        for parameter in trainer.parameters.values():
            parameter.grad = torch.full_like(parameter, torch.nan)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            assert clip_and_step(trainer.optimizer, torch.zeros((), device=trainer.device), 0.01, 0.1)
        assert same(trainer.parameters, parameters)
        return parameters, sum(event.name == "aten::_fused_adamw_" for event in profile.events())

    (expected, groups), (parameters, pools) = train(pooled=False), train(pooled=True)
    torch.testing.assert_close(parameters, expected, rtol=1e-5, atol=1e-5)
    assert groups > 30
    assert pools == 1 if elements == 2**26 else 1 < pools < groups / 3


def test_the_schedule_rises_holds_and_falls(configure):
    cfg = configure("train.warmup_steps=2", "train.decay_share=0.4").train
    assert [schedule(cfg, done, 10) for done in range(10)] == [0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25]
    assert schedule(cfg, 0, 1) == 1


@pytest.mark.parametrize(("abilities", "precision"), [({"avx2": True}, "fp32"), ({"avx512_bf16": True}, "bf16")])
def test_auto_precision_follows_the_cpu(monkeypatch, abilities, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: abilities)
    assert hardware.choose_precision("auto", torch.device("cpu")) == precision


@pytest.mark.slow
@pytest.mark.skipif(not hardware.has_bf16(hardware.CPU), reason="torch needs such a CPU to multiply in oneDNN")
def test_the_kernels_of_a_batch_are_used_again_and_those_of_old_batches_are_not_kept():
    script = """
import torch
from regraft.models.hardware import cache_few_kernels
cache_few_kernels()
for tokens in [*range(100, 200), *range(160, 200), 100]:
    torch.ones(tokens, 64, dtype=torch.bfloat16) @ torch.ones(64, 64, dtype=torch.bfloat16)
"""
    variables = {name: value for name, value in os.environ.items() if not name.endswith("_CACHE_CAPACITY")}
    variables["ONEDNN_VERBOSE"] = "profile_create"
    log = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert log.count("create:cache_miss,cpu,matmul") == 100 + 1


def test_bf16_gives_nearly_the_gradient_of_fp32(new_trainer):
    exact, rounded = gradient(*new_trainer())[1], gradient(*new_trainer(precision="bf16"))[1]
    assert 0 < (exact - rounded).norm() / exact.norm() < 0.1


# An epoch has 13 updates, and the checkpoints fall on multiples of the interval.
@pytest.mark.parametrize(
    ("interval", "fault", "saved"),
    [
        (3, (Trainer, "update", 8), 6),
        (13, (Trainer, "update", 14), 13),
        (3, (Trainer, "update", 19), 18),
        (3, (checkpoints, "save_file", 5), 6),
    ],
    ids=["first epoch", "end of an epoch", "second epoch", "during a save"],
)
def test_a_resumed_run_equals_an_unbroken_one(training, once, monkeypatch, interval, fault, saved):
    unbroken = once("two epochs", training("marian", epochs=2, dropout=0.2, validate_steps=26).run)
    assert "26 updates, 13 to an epoch" in unbroken.log
    resumed = training("marian", epochs=2, dropout=0.2, validate_steps=26, checkpoint_steps=interval)
    interrupt(monkeypatch, *fault)
    with pytest.raises(KeyboardInterrupt):
        resumed.run()
    resumed.cfg = replace(resumed.cfg, log_steps=7)
    assert f"resuming after update {saved}\n" in resumed.run().log
    assert same(resumed.parameters, unbroken.parameters)
    assert resumed.stats["pairs"] == 2 * 360


def test_early_stopping_survives_a_resume_and_gives_the_best_checkpoint(training, monkeypatch):
    run = training(validate_steps=2, patience=3, checkpoint_steps=1, keep_checkpoints=2)
    losses = iter([4.0, 3.0, 2.0, 2.5, 2.0, 2.1])  # only the first attempt measures the start
    snapshots = []

    def scripted(trainer, *_):
        snapshots.append({name: parameter.detach().clone() for name, parameter in trainer.model.named_parameters()})
        return next(losses)

    monkeypatch.setattr(Trainer, "loss", scripted)
    interrupt(monkeypatch, Trainer, "update", 9)
    with pytest.raises(KeyboardInterrupt):
        run.run()
    stats = run.run().stats
    assert (stats["steps"], stats["best_step"], stats["dev_loss"], stats["stopped_early"]) == (10, 4, 2.0, True)
    assert stats["start"] == {"dev_loss": 4.0}
    assert same(run.parameters, snapshots[2])
    assert saved_updates(run.folder / "checkpoints") == [4, 9, 10]


@pytest.mark.parametrize("recipe", [{}, {"lora_rank": 2}, {"average_best": 2}])
def test_the_start_is_kept_if_training_makes_the_model_worse(training, recipe):
    run = training("marian", max_steps=4, validate_steps=2, lr=30.0, **recipe).run()
    assert same(run.parameters, saved_parameters(run.inputs["train"]))  # those of no update
    assert (run.stats["steps"], run.stats["best_step"], "averaged_steps" in run.stats) == (4, 0, False)
    assert run.stats["dev_loss"] == run.stats["start"]["dev_loss"]
    assert "Training made the model worse" in run.log
    assert "(best)" not in run.log


def test_a_run_ends_with_its_change_from_the_start(run_steps, tmp_path):
    run_steps("report", "train.max_steps=6", "evaluate.max_length=4", "export.enabled=false")
    experiment = tmp_path / "results" / "experiments" / "en-el"
    metrics = read_record(experiment / "metrics.json")
    untrained = read_record(run_steps("train", "train.max_steps=0")["train"] / "stats.json")
    start, end = untrained["dev_loss"], metrics["train"]["dev_loss"]
    change = f"dev loss from {start:.3f} to {end:.3f} ({end - start:+.3f})"
    assert change in summary.summary(experiment)
    assert change in (experiment / "report.html").read_text()


def test_a_loss_that_is_not_finite_stops_the_run(training):
    with pytest.raises(InputError, match=r"Lower train\.lr"):
        training(lr=1e18).run()


@pytest.mark.parametrize("terminal", [True, False])
def test_a_terminal_gets_a_bar_and_the_log_plain_lines(run_shared, parents, monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    own_training = f"train.patience={100 + terminal}"
    folders = run_shared("train", "train.max_steps=20", own_training, parent=parents["marian"])
    log = (folders["train"] / "log").read_bytes().decode()
    assert "update 10/20, loss" in log
    assert "\r" not in log
    assert ("20/20 updates, loss" in screen.getvalue()) == ("\r" in screen.getvalue()) == terminal
    assert ("update 10/20, loss" in screen.getvalue()) != terminal


def test_a_family_without_an_anatomy_gets_the_reference_forward(training, monkeypatch):
    reference = training("marian", max_steps=2, forward="reference").run()
    monkeypatch.setitem(FAMILIES, "marian", replace(FAMILIES["marian"], anatomy=None))
    fallback = training("marian", max_steps=2, forward="fast").run()
    assert "train.forward=fast uses the reference forward" in fallback.log
    assert same(fallback.parameters, reference.parameters)


def test_further_tokenize_folders_train_as_if_one_had_all_corpora(training, run_steps, parents, tmp_path):
    # The parent's vocabulary is kept, so that all folders share it. The first corpus lacks the longest sentences.
    pairs = [(source, " ".join(reversed(source.split()))) for source, _ in toy_pairs(64)]
    pairs[-1] = "dog " * 12 + "cat", "cat" + " dog" * 12
    first, second = write_lines(tmp_path / "first", pairs[4:40]), write_lines(tmp_path / "second", pairs[40:])
    paths = {"parent": parents["marian"], "dev": write_lines(tmp_path / "dev", pairs[:2])}
    paths["test"] = write_lines(tmp_path / "test", pairs[2:4])
    both = "vocab.mode=keep", f"data.corpora.b={second}", "train.max_steps=0"
    mixing = {"mix": MixConfig(mode="weights")}
    together, apart = training("marian", epochs=2), training("marian", epochs=2)
    together.inputs = run_steps("train", *both, train=first, **paths)
    apart.inputs = together.inputs | {"tokenize": run_steps("tokenize", both[0], train=first, **paths)["tokenize"]}
    further = run_steps("tokenize", both[0], train=second, **paths)["tokenize"]

    together.run(weights=[2.0, 1.0], loss_weights=[0.5, 1.0], **mixing)
    apart.run(weights=[2.0], loss_weights=[0.5], further={"synthetic": further}, **mixing)
    assert apart.stats["pairs_per_epoch"] == {"train": 48, "synthetic.train": 24}
    assert apart.stats["dev_loss"] == together.stats["dev_loss"]
    assert same(apart.parameters, together.parameters)


def test_empty_weights_are_one_for_each_corpus(training, shared_steps):
    planned = shared_steps("train", "train.max_steps=2", kind="marian")
    assert same(
        training("marian", max_steps=2).run(weights=[], loss_weights=[]).parameters, saved_parameters(planned["train"])
    )


@pytest.mark.parametrize("name", ["weights", "loss_weights"])
def test_a_wrong_number_of_weights_is_refused(training, name):
    with pytest.raises(InputError, match=rf"^{name} needs one number for each corpus \(1\) or none, but has 2"):
        training().run(**{name: [1.0, 2.0]})


def test_a_further_folder_must_be_that_of_a_tokenize_step(training):
    run = training()
    with pytest.raises(InputError, match="has no tokenized training pairs"):
        run.run(further={"synthetic": run.inputs["corpus"]})


class FrameClassifier:
    """Implements `Updater` for a task that has no text: telling whether a frame's first feature is positive."""

    def __init__(self, cfg):
        torch.manual_seed(0)
        self.cfg, self.ranks, self.peak_rate, self.precision = cfg, Ranks(torch.device("cpu")), 0.1, "fp32"
        self.model = torch.nn.Linear(3, 2)
        self.parameters, self.optimizer = dict(self.model.named_parameters()), adamw(self.model, 0.0, relative=False)
        self.scaler, self.shards_checkpoints = torch.amp.GradScaler("cpu", enabled=False), False

    def loss(self, frames, dropout=0.0):
        logits = self.model(torch.nn.functional.dropout(frames, dropout))
        return torch.nn.functional.cross_entropy(logits, (frames[:, 0] > 0).long())

    def enter_phase(self, done):
        pass

    def update(self, frames, rows, rate, watched):
        self.optimizer.zero_grad()
        (loss := self.loss(frames[rows], dropout=0.1)).backward()
        clip_and_step(self.optimizer, loss, rate, None)
        return lambda: Update(rows, rate, loss.item(), "", len(rows), len(rows), None)


def test_the_loop_trains_and_resumes_a_task_that_is_not_translation(configure, tmp_path, monkeypatch):
    cfg = configure("train.checkpoint_steps=10").train
    frames = torch.randn(200, 3, generator=torch.Generator().manual_seed(0))

    def run(folder):
        task, updates = FrameClassifier(cfg), Updates(np.ones(len(frames), np.int64), 20, seed=1)
        loop = Loop(task, frames, updates, 40, lambda _: {"dev_loss": task.loss(frames).item()}, folder)
        return loop.progress.step, loop.run("or more frames")["dev_loss"], task.parameters

    _, loss, unbroken = run(tmp_path / "unbroken")
    assert loss < 0.3
    interrupt(monkeypatch, FrameClassifier, "update", 25)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "resumed")
    start, _, resumed = run(tmp_path / "resumed")
    assert start == 20
    assert same(resumed, unbroken)
