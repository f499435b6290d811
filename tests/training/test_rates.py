"""The gentler default for adapting, and `train.lr=auto`."""

import math
import shutil

import pytest

from regraft.base.errors import InputError
from regraft.steps import trials
from regraft.training import choices
from regraft.training.rate_search import best_rate, search_rates
from runs import read_record

AUTO = "train.lr=auto", "train.max_steps=8", "train.trial_steps=4", "train.max_trials=3"


def stats(folder):
    return read_record(folder / "stats.json")


@pytest.mark.parametrize(
    ("best", "tried"),
    [(1, [1, 0.5, 2]), (4, [1, 0.5, 2, 4, 8]), (0.25, [1, 0.5, 0.25, 0.125]), (64, [1, 0.5, 2, 4, 8])],
)
def test_the_search_stops_once_the_best_rate_is_enclosed_or_the_trials_are_spent(best, tried):
    losses = search_rates(lambda rate: math.log(rate / best) ** 2, 1, max_trials=5)
    assert list(losses) == tried
    assert best_rate(losses) == min(best, 8)


def test_the_search_goes_down_from_rates_that_diverge():
    assert best_rate(search_rates(lambda rate: math.inf if rate > 0.3 else 1 / rate, 1, max_trials=9)) == 0.25


def test_training_takes_the_rate_of_the_best_trial_and_equals_a_run_with_that_rate(run_shared):
    folders = run_shared("train", *AUTO)
    chosen = stats(folders["trials"])
    assert len({trial["dev_loss"] for trial in chosen["trials"]}) == 3
    assert chosen["lr"] == min(chosen["trials"], key=lambda trial: trial["dev_loss"])["lr"]
    by_hand = run_shared("train", "train.max_steps=8", f"train.lr={chosen['lr']}")
    assert "trials" not in by_hand
    weights = [(run["train"] / "model" / "model.safetensors").read_bytes() for run in (folders, by_hand)]
    assert weights[0] == weights[1]


def test_a_trial_that_finished_is_not_repeated_after_a_fault(run_shared, monkeypatch):
    folder = run_shared("trials", *AUTO)["trials"]
    unbroken, rates, run_trial = stats(folder), [], trials._run_trial
    shutil.rmtree(folder)

    def failing_once(trainer, data, rate, steps):
        rates.append(rate)
        if len(rates) == 2:
            raise InputError("cut off")
        return run_trial(trainer, data, rate, steps)

    monkeypatch.setattr(trials, "_run_trial", failing_once)
    with pytest.raises(SystemExit):
        run_shared("trials", *AUTO)
    assert stats(run_shared("trials", *AUTO)["trials"])["trials"] == unbroken["trials"]
    assert len(rates) == 4


@pytest.mark.parametrize(
    ("overrides", "is_competent", "rate"),
    [
        (["vocab.mode=keep"], True, 0.001),
        (["vocab.mode=keep"], False, 0.01),
        (["vocab.mode=keep", "train.lr=0.02"], True, 0.02),
        (["vocab.mode=replace"], True, 0.01),
    ],
)
def test_without_a_probe_the_dev_loss_decides_on_the_gentler_rate(
    run_shared, monkeypatch, overrides, is_competent, rate
):
    monkeypatch.setattr(choices, "COMPETENT_LOSS", math.inf if is_competent else 0)
    own_training = f"train.patience={100 + is_competent}"
    folders = run_shared("train", "train.max_steps=1", "train.adapting_factor=0.1", own_training, *overrides)
    assert stats(folders["train"])["lr"] == pytest.approx(rate)


def test_another_word_than_auto_is_refused(configure):
    with pytest.raises(InputError, match=r"train\.lr must be a number or auto, not 'best'"):
        configure("train.lr=best")
