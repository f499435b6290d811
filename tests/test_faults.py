"""What a training does about bad numbers, too little memory, a full disk and damaged checkpoints."""

import contextlib
import json
import os
import re
import signal

import pytest
import torch
from safetensors import SafetensorError

from regraft.training import checkpoints
from regraft.training.trainer import Trainer
from regraft.training.updater import NOT_FINITE, OVERFLOW
from regraft.workflow import job
from runs import read_record

SHORT = (
    "train.max_steps=12",
    "train.checkpoint_steps=3",
    "train.validate_steps=6",
    "train.dropout=0.2",
    "train.log_steps=1",
)


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # CUDA's sums are not repeatable


def weights(folders):
    return (folders["train"] / "model" / "model.safetensors").read_bytes()


def at_calls(monkeypatch, owner, name, calls, fault):
    """Pass the results of some calls, counted from 1, through `fault`."""
    real, made = getattr(owner, name), []

    def wrapped(*arguments):
        made.append(name)
        result = real(*arguments)
        return fault(result) if len(made) in calls else result

    monkeypatch.setattr(owner, name, wrapped)


def stop_after(run_steps, monkeypatch, update, number=signal.SIGURG, settings=SHORT, **paths):
    at_calls(monkeypatch, Trainer, "update", [update], lambda result: os.kill(os.getpid(), number) or result)
    before = signal.getsignal(number)
    with pytest.raises(SystemExit) as ended:
        run_steps("train", *settings, **paths)
    signal.signal(number, before)
    assert ended.value.code == job.STOPPED


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGURG])
def test_a_signal_saves_the_very_update_and_the_log_goes_on_from_it(run_steps, tmp_path, monkeypatch, capsys, number):
    unbroken = run_steps("train", *SHORT, results=tmp_path / "unbroken")
    stop_after(run_steps, monkeypatch, 7, number)
    resumed = run_steps("train", *SHORT)
    assert "resuming after update 7" in capsys.readouterr().err
    assert weights(resumed) == weights(unbroken)
    entries = [json.loads(line) for line in (resumed["train"] / "log.jsonl").read_text().splitlines()]
    assert [entry["step"] for entry in entries if "loss" in entry] == list(range(1, 13))


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[-3] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("weights.safetensors", flip_a_bit),
        ("optimizer.safetensors", lambda path: os.truncate(path, 100)),
        ("progress.json", lambda path: path.unlink()),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(run_steps, tmp_path, monkeypatch, capsys, name, damage):
    unbroken = run_steps("train", *SHORT, results=tmp_path / "unbroken")
    stop_after(run_steps, monkeypatch, 10)
    damage(*tmp_path.glob(f"results/steps/train/*/checkpoints/step-*10/{name}"))
    assert weights(run_steps("train", *SHORT)) == weights(unbroken)
    assert re.search(f"{name} is missing or damaged.*\n.*resuming after update 9", capsys.readouterr().err)


def test_a_full_disk_stops_the_run_and_loses_no_checkpoint(run_steps, monkeypatch, capsys):
    def full(_):
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    at_calls(monkeypatch, checkpoints, "save_file", [5], full)
    with pytest.raises(SystemExit):
        run_steps("train", *SHORT)
    assert re.search("The disk is full.*goes on from update 6", capsys.readouterr().err)
    run_steps("train", *SHORT)
    assert "resuming after update 6" in capsys.readouterr().err


def test_checkpoints_are_saved_on_a_timer_too(run_steps):
    folder = run_steps("train", "train.max_steps=3", "train.checkpoint_minutes=1e-9", "train.keep_checkpoints=9")[
        "train"
    ]
    assert len(list(folder.glob("checkpoints/step-*"))) == 3


def test_a_loss_that_is_not_finite_skips_its_update(run_steps, monkeypatch):
    clean = read_record(run_steps("train", *SHORT, "train.lr=0.011")["train"] / "stats.json")
    at_calls(monkeypatch, Trainer, "_summed_loss", [3, 4], lambda loss: loss * torch.nan)
    stats = read_record(run_steps("train", *SHORT)["train"] / "stats.json")
    assert stats["skipped_steps"] == 2
    assert stats["pairs"] + stats["skipped_pairs"][NOT_FINITE] == clean["pairs"]
    assert stats["dev_loss"] == pytest.approx(clean["dev_loss"], rel=0.2)


def test_several_in_a_row_stop_the_run_and_name_the_pairs(run_steps, toy, monkeypatch, capsys):
    real, sources = Trainer._summed_loss, toy.with_suffix(".en").read_text().splitlines()

    def poisoned(self, pairs, rows, *scale):
        bad = any("dog" in sources[int(pairs.place(row).split()[-1]) - 1] for row in rows)
        return real(self, pairs, rows, *scale) * (torch.inf if bad else 1)

    monkeypatch.setattr(Trainer, "_summed_loss", poisoned)
    with pytest.raises(SystemExit):
        run_steps("train", *SHORT)
    error = capsys.readouterr().err
    assert "not finite in 5 updates in a row" in error
    assert {"dog" in sources[int(line) - 1] for line in re.findall(r"train line (\d+)", error)} == {True}


def test_fp16_lowers_its_scale_until_the_gradients_fit_and_resumes_with_it(run_steps, parents, tmp_path, monkeypatch):
    settings, parent = (*SHORT, "train.precision=fp16", "data.train.loss_weight=100"), parents["marian"]
    unbroken = run_steps("train", *settings, parent=parent, results=tmp_path / "unbroken")
    stats = read_record(unbroken["train"] / "stats.json")
    assert list(stats["skipped_pairs"]) == [OVERFLOW]
    assert 0 < stats["skipped_steps"] < 12
    stop_after(run_steps, monkeypatch, 4, settings=settings, parent=parent)
    assert weights(run_steps("train", *settings, parent=parent)) == weights(unbroken)


@pytest.mark.parametrize(("room", "message"), [(40, "takes only 32 tokens at once"), (3, "Lower tokenize.max_length")])
def test_too_little_memory_is_found_before_the_first_update(run_steps, monkeypatch, capsys, room, message):
    real = Trainer._run_forward

    def small_device(self, batch, scale):
        if max(batch.source.size, batch.labels.size) > room:
            raise torch.OutOfMemoryError
        return real(self, batch, scale)

    monkeypatch.setattr(Trainer, "_run_forward", small_device)
    with contextlib.nullcontext() if room > 3 else pytest.raises(SystemExit):
        run_steps("train", *SHORT)
    error = capsys.readouterr().err
    assert message in error.partition("update 1/")[0]
