import io
import sys
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from regraft.batches.token_store import TokenizedPairs
from regraft.models import hardware
from regraft.models.io import load_model
from regraft.training import checkpoints
from regraft.training.optimizer import schedule
from regraft.training.trainer import Trainer
from runs import read_record


@pytest.fixture
def setup(run_steps, configure):
    """A new trainer with the given settings, and the training pairs."""
    folders = run_steps("train", "train.max_steps=0")

    def setup(**settings):
        model = load_model(folders["remap"] / "model", dropout=0.0)
        return Trainer(model, replace(configure().train, **settings)), TokenizedPairs(folders["tokenize"], "train")

    return setup


def gradient(trainer, pairs):
    """The loss and the gradient of one update on pairs of mixed lengths."""
    seen = []
    trainer.optimizer.register_step_pre_hook(
        lambda *_: seen.extend(weight.grad.flatten().cpu() for weight in trainer.model.parameters())
    )
    return trainer.update(pairs, pairs.rows[:20], rate=0.01)().loss, torch.cat(seen)


def weights(folders):
    return load_file(folders["train"] / "model" / "model.safetensors")


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def interrupt(monkeypatch, owner, name, calls):
    """Make a function raise KeyboardInterrupt after so many calls, once."""
    real, left = getattr(owner, name), iter(range(calls))

    def wrapped(*arguments):
        if next(left, None) is None:
            monkeypatch.setattr(owner, name, real)
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(owner, name, wrapped)


@pytest.mark.parametrize(
    "limit", [{"max_sentences": 1}, {"max_sentences": 3}, {"max_tokens": 17}, {"gradient_checkpointing": True}]
)
def test_neither_padding_nor_accumulation_changes_the_update(setup, limit):
    whole, parts = (gradient(*setup(label_smoothing=0.1, clip_norm=None, **given)) for given in ({}, limit))
    torch.testing.assert_close(parts, whole, rtol=1e-4, atol=1e-6)


def test_the_loss_is_that_of_transformers(setup):
    trainer, pairs = setup()
    source, labels = (
        torch.tensor(side.padded(pairs.rows, pad), device=trainer.device)
        for side, pad in ((pairs.source, 0), (pairs.target, -100))
    )
    stock = trainer.model(input_ids=source, attention_mask=source != 0, labels=labels).loss
    assert trainer.loss(pairs) == pytest.approx(stock.item(), rel=1e-5)


def test_clipping_and_smoothing_take_effect(setup):
    loss, unclipped = gradient(*setup(clip_norm=None))
    trainer, pairs = setup(clip_norm=0.01)
    trainer.update(pairs, pairs.rows[:20], rate=0.01)
    # Adam's first mean is a tenth of the gradient that it was given.
    clipped = torch.cat([10 * trainer.optimizer.state[own]["exp_avg"].flatten() for own in trainer.model.parameters()])
    torch.testing.assert_close(clipped.cpu(), 0.01 * unclipped / unclipped.norm(), rtol=1e-3, atol=1e-8)
    assert unclipped.norm() > 0.1
    assert gradient(*setup(label_smoothing=0.5))[0] != pytest.approx(loss, rel=1e-3)


def test_rate_and_decay_are_relative_to_each_tensor(setup):
    def update(**settings):
        trainer, pairs = setup(**settings)
        trainer.update(pairs, pairs.rows[:20], rate=0.01)
        return trainer.model.parameters()

    for start, plain, decayed in zip(setup()[0].model.parameters(), update(), update(weight_decay=2.0), strict=True):
        # Adam's first step moves a weight by the whole rate.
        assert (plain - start).abs().max().item() == pytest.approx(0.01 * start.square().mean().sqrt().item(), rel=0.01)
        torch.testing.assert_close(plain - decayed, 0.02 * start * (start.ndim > 1), rtol=0, atol=1e-6)


def test_the_schedule_rises_holds_and_falls(configure):
    cfg = configure("train.warmup_steps=2", "train.decay_share=0.4").train
    assert [schedule(cfg, done, 10) for done in range(10)] == [0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25]
    assert schedule(cfg, 0, 1) == 1


@pytest.mark.parametrize(("abilities", "precision"), [({"avx2": True}, "fp32"), ({"avx512_bf16": True}, "bf16")])
def test_auto_precision_follows_the_cpu(monkeypatch, abilities, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: abilities)
    assert hardware.choose_precision("auto", torch.device("cpu")) == precision


def test_bf16_gives_nearly_the_gradient_of_fp32(setup):
    exact, rounded = gradient(*setup())[1], gradient(*setup(precision="bf16"))[1]
    assert 0 < (exact - rounded).norm() / exact.norm() < 0.1


# An epoch has 13 updates, and the checkpoints fall on multiples of the interval.
@pytest.mark.parametrize(
    ("interval", "fault"),
    [
        (3, (Trainer, "update", 8)),
        (13, (Trainer, "update", 14)),
        (3, (Trainer, "update", 19)),
        (3, (checkpoints, "save_file", 5)),
    ],
    ids=["first epoch", "end of an epoch", "second epoch", "during a save"],
)
def test_a_resumed_run_equals_an_unbroken_one(run_steps, tmp_path, monkeypatch, capsys, interval, fault):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # CUDA's sums are not repeatable
    settings = "train.epochs=2", "train.dropout=0.2", f"train.checkpoint_steps={interval}"
    unbroken = run_steps("train", *settings, results=tmp_path / "unbroken")
    assert "26 updates, 13 to an epoch" in capsys.readouterr().err
    interrupt(monkeypatch, *fault)
    with pytest.raises(SystemExit):
        run_steps("train", *settings)
    resumed = run_steps("train", *settings, "train.log_steps=7")
    assert "resuming after update" in capsys.readouterr().err
    assert same(weights(resumed), weights(unbroken))
    assert read_record(resumed["train"] / "stats.json")["pairs"] == 2 * 360


def test_early_stopping_survives_a_resume_and_gives_the_best_checkpoint(run_steps, monkeypatch):
    losses, snapshots = iter([3.0, 2.0, 2.5, 2.0, 2.1]), []

    def scripted(trainer, _):
        snapshots.append({name: weight.detach().cpu().clone() for name, weight in trainer.model.named_parameters()})
        return next(losses)

    monkeypatch.setattr(Trainer, "loss", scripted)
    settings = "train.validate_steps=2", "train.patience=3", "train.checkpoint_steps=1", "train.keep_checkpoints=2"
    interrupt(monkeypatch, Trainer, "update", 9)
    with pytest.raises(SystemExit):
        run_steps("train", *settings)
    folders = run_steps("train", *settings)
    stats = read_record(folders["train"] / "stats.json")
    assert (stats["steps"], stats["best_step"], stats["dev_loss"], stats["stopped_early"]) == (10, 4, 2.0, True)
    assert same(weights(folders), snapshots[1])
    assert sorted(int(path.name[5:]) for path in (folders["train"] / "checkpoints").iterdir()) == [4, 9, 10]


def test_a_loss_that_is_not_finite_stops_the_run(run_steps, capsys):
    with pytest.raises(SystemExit):
        run_steps("train", "train.lr=1e18")
    assert "Lower train.lr" in capsys.readouterr().err


@pytest.mark.parametrize("terminal", [True, False])
def test_a_terminal_gets_a_bar_and_the_log_plain_lines(run_steps, monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    log = (run_steps("train", "train.max_steps=20")["train"] / "log").read_bytes().decode()
    assert "update 10/20, loss" in log
    assert "\r" not in log
    assert ("20/20 updates, loss" in screen.getvalue()) == ("\r" in screen.getvalue()) == terminal
    assert ("update 10/20, loss" in screen.getvalue()) != terminal
