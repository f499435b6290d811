"""How long a training takes: `train.minutes`, the forecast and the validations. A fake clock counts their work."""

import re
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from regraft.base.errors import InputError
from regraft.base.logs import in_words
from regraft.batches.batching import Updates
from regraft.config.compose import compose
from regraft.config.overrides import say_once
from regraft.config.saving import read_saved
from regraft.config.schema import MixConfig, TrainConfig
from regraft.inference.engine import Engine
from regraft.models.ranks import join_ranks
from regraft.steps.train import train
from regraft.training import minutes, validation
from regraft.training.checkpoints import Checkpoints
from regraft.training.data import validation_interval
from regraft.training.trainer import Trainer
from runs import read_record
from trainings import interrupt, same, saved_parameters


def fake_clock(patch, **costs):
    """Let only work take time: an update about 2 s, by its tokens, and a model's first update 5 s more."""
    clock = SimpleNamespace(**{"now": 0.0, "token": 0.01, "validation": 3.0, "checkpoint": 1.0} | costs)

    def charge(owner, name, seconds):
        real = getattr(owner, name)

        def charged(*arguments):
            clock.now += seconds(*arguments)
            return real(*arguments)

        patch.setattr(owner, name, charged)

    def of_update(trainer, pairs, rows, *_):
        tokens = pairs.source.lengths(rows).sum() + pairs.target.lengths(rows).sum()
        return clock.token * float(tokens) + (0 if trainer.optimizer.state else 5)

    charge(Trainer, "update", of_update)
    charge(Trainer, "prepare", lambda *_: 4)
    charge(Trainer, "loss", lambda *_: clock.validation)
    charge(Checkpoints, "save", lambda *_: clock.checkpoint)
    patch.setattr(time, "monotonic", lambda: clock.now)
    return clock


def validated_updates(folder):
    return [entry["step"] for entry in read_record(folder / "history.json")["history"] if "dev_loss" in entry]


@pytest.mark.parametrize(
    ("costs", "settings", "validations"),
    [({}, {}, 4), ({"validation": 20}, {}, 2), ({"checkpoint": 3}, {"checkpoint_steps": 4, "validate_steps": 9}, None)],
    ids=["usual", "slow validation", "many checkpoints"],
)
def test_a_training_takes_its_minutes_and_says_so_early(training, monkeypatch, costs, settings, validations):
    run = training("marian", minutes=3.0, **settings)
    clock = fake_clock(monkeypatch, **costs)
    run.run()
    assert clock.now == pytest.approx(180, rel=0.05)
    assert run.stats["choices"]["train.max_steps"]["value"] == run.stats["steps"]
    assert ("train.validate_steps" in run.stats["choices"]) == bool(validations)
    assert validations in (None, len(validated_updates(run.folder / "out")))
    assert run.log.count("chose train.best_by") == run.log.count("the training will end in about") == 1
    assert not list(run.folder.glob("checkpoints/.*"))


def test_the_published_config_repeats_a_timed_run_with_trials(run_steps, monkeypatch, tmp_path, capsys):
    with monkeypatch.context() as patch:
        clock = fake_clock(patch, token=0.02)
        settings = "train.minutes=5", "train.lr=auto", "train.max_trials=2", "train.dropout=0.2"
        timed = run_steps("report", *settings, "evaluate.max_length=3", "export.enabled=false")
    assert clock.now == pytest.approx(300, rel=0.05)
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "again.yaml").hardlink_to(tmp_path / "results/experiments/en-el/config.yaml")
    say_once.cache_clear()
    again = run_steps("train", "experiment=again", config_dir=tmp_path)
    assert "train.max_steps is set, so train.minutes is not used" in capsys.readouterr().err
    assert again["train"] != timed["train"]
    assert "trials" not in again
    assert validated_updates(again["train"]) == validated_updates(timed["train"])
    assert same(saved_parameters(again["train"]), saved_parameters(timed["train"]))


def test_a_run_that_resumes_on_a_faster_machine_keeps_its_length(training, monkeypatch):
    unbroken, resumed = (training("marian", minutes=1.5, dropout=0.2, checkpoint_steps=5) for _ in range(2))
    clock = fake_clock(monkeypatch)
    unbroken.run()
    interrupt(monkeypatch, Trainer, "update", 12)
    with pytest.raises(KeyboardInterrupt):
        resumed.run()
    clock.token /= 3
    assert "resuming after update" in resumed.run().log
    assert resumed.stats["choices"] == unbroken.stats["choices"]
    assert same(resumed.parameters, unbroken.parameters)


@pytest.mark.parametrize(
    ("settings", "steps", "message"),
    [
        ({"max_steps": 3}, 3, "For more or less, set train.max_steps."),
        ({"step_limit": 4}, 4, "train.step_limit ends the training before train.minutes=60 does"),
        ({"epochs": 1.1}, 15, "train.epochs ends the training before"),
        ({}, 13, "would be over 1 passes over so few pairs"),
        ({"minutes": 0.1}, 1, "is over once the model is loaded and validated"),
    ],
)
def test_other_limits_hold_beside_the_minutes(training, monkeypatch, settings, steps, message):
    run = training("marian", **{"minutes": 60.0} | settings)
    fake_clock(monkeypatch)
    monkeypatch.setattr(minutes, "MOST_EPOCHS", 1)
    assert run.run().stats["steps"] == steps
    assert message in run.log


def test_minutes_are_refused_for_several_trainings_and_for_frames(configure):
    for cause, setting in {"tune.epochs": "tune.epochs=1", "back-translation": "backtranslate.rounds=1"}.items():
        with pytest.raises(InputError, match=f"train.minutes is for one training, and {cause} makes several"):
            configure("train.minutes=5", "data.monolingual=a.txt", setting)
    assert configure("train.minutes=5", "data.monolingual=a.txt", "backtranslate.model=other").train.minutes == 5
    with pytest.raises(InputError, match=r"train\.minutes has no effect on frames"):
        compose(["recipe=frames", "frames.symbols=phones.txt", "train.minutes=5"])


def train_at_unlike_speeds(cfg, remap, tokenize, out):
    ranks = join_ranks()
    with pytest.MonkeyPatch.context() as patch:
        fake_clock(patch, token=0.01 / (1 + 9 * ranks.rank))
        stats = train(TrainConfig(**cfg), 1, MixConfig(), [], [], Path(remap), Path(tokenize), out.parent, out)
    return {"steps": ranks.gather(stats["steps"])}


@pytest.mark.slow
@pytest.mark.parametrize("shard", [False, True])
def test_ranks_with_unlike_clocks_agree(training, on_ranks, monkeypatch, shard):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    run = training("marian", minutes=1.5, shard=shard)
    folders = {name: str(run.inputs[name]) for name in ("remap", "tokenize")}
    first, second = on_ranks(train_at_unlike_speeds, 2, cfg=vars(run.cfg), **folders)["steps"]
    assert 5 < first == second < 30


def test_the_time_that_is_left_counts_the_validations_and_not_the_slow_first_update(training, monkeypatch):
    run = training("marian", epochs=2, log_steps=1)
    fake_clock(monkeypatch, token=0, validation=10, checkpoint=0)
    lines = run.run().log.splitlines()
    assert validated_updates(run.folder / "out") == [7, 14, 21, 26]
    left = [int(found[1]) for line in lines if (found := re.search(r"pairs/s, 0:00:(\d\d) left", line))]
    assert left == [40] * 6 + [30] * 7 + [20] * 7 + [10] * 5
    told = "the training will end in about 40 seconds. For more or less, set train.minutes or train.epochs."
    assert lines[lines.index(told) + 1].startswith("update 3/26")


def test_a_duration_is_rounded_to_a_fitting_unit():
    durations = [in_words(seconds) for seconds in (0.2, 95, 1230, 20_000)]
    assert durations == ["1 second", "95 seconds", "20 minutes", "6 hours"]


@pytest.mark.parametrize(
    ("total", "are_costly", "interval"), [(1, False, 1), (57, False, 15), (4000, False, 100), (4000, True, 500)]
)
def test_the_validations_fit_the_length_but_not_for_a_config_of_an_earlier_release(total, are_costly, interval):
    updates = Updates(np.ones(400, np.int64), 1, seed=1)
    released = read_saved(Path(__file__).parents[1] / "config" / "stored" / "113f38e.yaml").train
    configs = TrainConfig(), TrainConfig(validate_steps=7), released
    assert [validation_interval(cfg, updates, total, are_costly) for cfg in configs] == [interval, 7, 100]


def test_a_short_training_validates_on_a_sample_of_dev_and_cuts_the_outputs_of_its_start(training, monkeypatch):
    run, calls = training("marian", max_steps=1, best_by="chrf"), []
    size = read_record(run.inputs["tokenize"] / "stats.json")["dev"]["pairs"]
    monkeypatch.setattr(validation, "FEWEST_FOR_LOSS", 6)
    monkeypatch.setattr(validation, "FEWEST_FOR_CHRF", 4)
    translate = Engine.translate_ids

    def recorded(engine, sources, *more):
        calls.append((sources, engine.settings.max_length))
        return translate(engine, sources, *more)

    monkeypatch.setattr(Engine, "translate_ids", recorded)
    assert f"of the {size} pairs of dev, a validation takes 6 for the loss and 4 for chrF" in run.run().log
    whole = training("marian")
    whole.cfg = replace(run.cfg, scale_validation=False)
    assert "a validation takes" not in whole.run().log
    sources, limits = zip(*calls, strict=True)
    assert list(map(len, sources)) == [4, 4, size, size]
    assert sources[0] == sources[1]
    assert limits[0] < limits[1] <= limits[2] == limits[3]
