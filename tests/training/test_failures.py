"""What a training does about bad numbers, too little memory, a full disk and damaged checkpoints."""

import json
import os
import re
import signal
import time
from functools import partial

import pytest
import torch
from safetensors import SafetensorError

from regraft.base.errors import InputError
from regraft.base.signals import Stopped
from regraft.base.step_folder import CHECKPOINTS, checkpoint_folder
from regraft.training import checkpoints
from regraft.training.trainer import Trainer
from regraft.training.updater import NOT_FINITE, OVERFLOW
from regraft.workflow import job
from runs import read_record
from trainings import same, saved_parameters

SHORT = {"max_steps": 12, "checkpoint_steps": 3, "validate_steps": 6, "dropout": 0.2, "log_steps": 1}


@pytest.fixture
def short(training):
    """Set up a short training of Marian, which is the fastest of the tiny parents."""
    return partial(training, "marian", **SHORT)


@pytest.fixture
def unbroken(short, once):
    return once("short and unbroken", short().run)


def at_calls(monkeypatch, owner, name, calls, fault):
    """Pass the results of some calls, counted from 1, through `fault`."""
    real, made = getattr(owner, name), []

    def wrapped(*arguments):
        made.append(name)
        result = real(*arguments)
        return fault(result) if len(made) in calls else result

    monkeypatch.setattr(owner, name, wrapped)


def signal_during(monkeypatch, update, number):
    def send(result):
        os.kill(os.getpid(), number)
        return result

    at_calls(monkeypatch, Trainer, "update", [update], send)


def stop_after(run, monkeypatch, update, **arguments):
    signal_during(monkeypatch, update, signal.SIGURG)
    with pytest.raises(Stopped, match=f"after update {update} of"):
        run.run(**arguments)


@pytest.fixture(autouse=True)
def restore_signal_handlers():
    """Restore the handlers, because a stopped training leaves the signal that stopped it ignored."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGURG)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGURG])
def test_a_signal_saves_the_very_update_and_the_log_goes_on_from_it(
    run_shared, parents, unbroken, monkeypatch, capsys, number
):
    settings = [f"train.{key}={value}" for key, value in SHORT.items()]
    settings.append(f"train.patience={100 + number}")  # so that each signal has a training of its own
    signal_during(monkeypatch, 7, number)
    with pytest.raises(SystemExit) as ended:
        run_shared("train", *settings, parent=parents["marian"])
    assert ended.value.code == job.STOPPED
    resumed = run_shared("train", *settings, "train.checkpoint_steps=4", parent=parents["marian"])["train"]
    assert "resuming after update 7" in capsys.readouterr().err
    assert same(saved_parameters(resumed), unbroken.parameters)
    entries = [json.loads(line) for line in (resumed / "log.jsonl").read_text().splitlines()]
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
        ("crc32.json", lambda path: os.truncate(path, 10)),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(short, unbroken, monkeypatch, name, damage):
    run = short()
    stop_after(run, monkeypatch, 10)
    damage(*run.folder.glob(f"checkpoints/step-*10/{name}"))
    assert same(run.run().parameters, unbroken.parameters)
    assert re.search(f"{name} is missing or damaged.*\nresuming after update 9", run.log)


def test_a_damaged_best_checkpoint_gives_way_to_a_later_and_worse_one(short, monkeypatch):
    run, losses = short(), iter([4.0, 2.0, 3.0])  # at the start, and after the updates 6 and 12
    monkeypatch.setattr(Trainer, "loss", lambda *_: next(losses))
    stop_after(run, monkeypatch, 7)
    flip_a_bit(checkpoint_folder(run.folder / CHECKPOINTS, 6) / "weights.safetensors")
    assert "the best model is chosen from update 7 on" in run.run().log
    assert (run.stats["best_step"], run.stats["dev_loss"]) == (12, 3.0)


def test_the_next_update_waits_for_a_slow_disk(short, monkeypatch):
    save_file, unchanged = checkpoints.save_file, []

    def save_slowly(tensors, path):
        before = {name: tensor.clone() for name, tensor in tensors.items()}
        time.sleep(0.1)
        unchanged.append(same(tensors, before))
        save_file(tensors, path)

    monkeypatch.setattr(checkpoints, "save_file", save_slowly)
    short(max_steps=2, checkpoint_steps=1).run()
    assert unchanged == [True] * 4


def test_a_checkpoint_without_the_starts_figures_has_them_measured_again(short, unbroken, monkeypatch):
    run = short()
    stop_after(run, monkeypatch, 4)
    folder = checkpoint_folder(run.folder / CHECKPOINTS, 4)
    progress = checkpoints.PROGRESS.read(folder)
    del progress["start"]
    checkpoints.PROGRESS.write(folder, progress)
    renewed = {checkpoints.PROGRESS.name: checkpoints.checksum(folder / checkpoints.PROGRESS)}
    checkpoints.CHECKSUMS.write(folder, checkpoints.CHECKSUMS.read(folder) | renewed)
    assert "resuming after update 4" in run.run().log
    assert run.stats["start"] == unbroken.stats["start"]


def test_a_full_disk_stops_the_run_and_loses_no_checkpoint(short, monkeypatch):
    def full(_):
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    run = short()
    at_calls(monkeypatch, checkpoints, "save_file", [5], full)
    with pytest.raises(InputError, match=r"The disk is full.*goes on from update 6"):
        run.run()
    assert "resuming after update 6" in run.run().log


def test_checkpoints_are_saved_on_a_timer_too(training):
    run = training("marian", max_steps=3, checkpoint_minutes=1e-9, keep_checkpoints=9).run()
    assert len(list(run.folder.glob("checkpoints/step-*"))) == 3


def test_a_loss_that_is_not_finite_skips_its_update(short, unbroken, monkeypatch):
    run = short()
    at_calls(monkeypatch, Trainer, "_summed_loss", [3, 4, 6, 7, 11], lambda loss: loss * torch.nan)
    stats = run.run().stats
    assert stats["skipped_steps"] == 5  # which would stop the run if they were in a row
    assert stats["pairs"] + stats["skipped_pairs"][NOT_FINITE] == unbroken.stats["pairs"]
    assert stats["dev_loss"] == pytest.approx(unbroken.stats["dev_loss"], rel=0.2)


def test_several_in_a_row_stop_the_run_and_name_the_pairs(short, toy, monkeypatch):
    run, real, sources = short(), Trainer._summed_loss, toy.with_suffix(".en").read_text().splitlines()

    def poisoned(self, pairs, rows, *scale):
        bad = len(pairs.widths) > 20 and any("dog" in sources[int(pairs.place(row).split()[-1]) - 1] for row in rows)
        return real(self, pairs, rows, *scale) * (torch.inf if bad else 1)

    monkeypatch.setattr(Trainer, "_summed_loss", poisoned)
    with pytest.raises(InputError, match="not finite in 5 updates in a row") as error:
        run.run()
    assert {"dog" in sources[int(line) - 1] for line in re.findall(r"train line (\d+)", str(error.value))} == {True}


def test_fp16_lowers_its_scale_until_the_gradients_fit_and_resumes_with_it(short, run_shared, parents, monkeypatch):
    settings = [f"train.{key}={value}" for key, value in SHORT.items()]
    settings += ["train.precision=fp16", "data.train.loss_weight=100"]
    resumed = short(precision="fp16")
    unbroken = run_shared("train", *settings, parent=parents["marian"])["train"]
    stats = read_record(unbroken / "stats.json")
    assert list(stats["skipped_pairs"]) == [OVERFLOW]
    assert 0 < stats["skipped_steps"] < 12
    stop_after(resumed, monkeypatch, 4, loss_weights=[100])
    assert same(resumed.run(loss_weights=[100]).parameters, saved_parameters(unbroken))


def limit_memory(monkeypatch, tokens):
    real = Trainer._run_forward

    def small_device(self, batch, scale):
        if max(batch.source.size, batch.labels.size) > tokens:
            raise torch.OutOfMemoryError
        return real(self, batch, scale)

    monkeypatch.setattr(Trainer, "_run_forward", small_device)


def test_too_little_memory_is_noticed_before_the_first_update(short, monkeypatch):
    run = short()
    limit_memory(monkeypatch, 40)
    assert "takes only 32 tokens at once" in run.run().log.partition("update 1/")[0]


def test_a_pair_that_does_not_fit_alone_stops_the_run_at_its_start(short, monkeypatch):
    run = short()
    limit_memory(monkeypatch, 3)
    with pytest.raises(InputError, match=r"Lower tokenize\.max_length"):
        run.run()
    assert "update 1/" not in run.log
