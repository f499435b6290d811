"""Real ranks under torchrun, on the CPU, and on GPUs where there are enough."""

import os
import shutil
import signal
import time
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

from regraft.base.errors import InputError
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import TrainConfig
from regraft.models.io import load_model
from regraft.models.ranks import join_ranks
from regraft.training.trainer import Trainer
from regraft.workflow import gpus
from runs import left_behind, read_record

EXACT = "train.dropout=0", "train.label_smoothing=0.1", "data.test_size=7", "evaluate.max_length=6"


def gradients(cfg: TrainConfig, model: str, tokens: str):
    """Make updates of 1, 2, 5 and 20 pairs on this rank. Return their losses and gradients, and count all-reduces."""
    trainer, pairs = Trainer(load_model(Path(model), dropout=0.0), cfg), TokenizedPairs(Path(tokens), "train")
    trainer.prepare(pairs, pairs)
    all_reduces, sampled = [], []
    if trainer.ddp_model:
        trainer.ddp_model.register_comm_hook(
            None, lambda _, bucket: all_reduces.append(bucket.is_last()) or allreduce_hook(None, bucket)
        )
    trainer.optimizer.register_step_pre_hook(
        lambda *_: sampled.extend(
            parameter.grad.flatten()[::7].tolist()
            for parameter in trainer.parameters.values()
            if parameter.grad is not None
        )
    )
    losses = [trainer.update(pairs, np.arange(count), rate=0.0)().loss for count in (1, 2, 5, 20)]
    return {
        "losses": [*losses, trainer.loss(pairs)],
        "gradients": list(chain(*sampled)),
        "all_reduces": sum(all_reduces),
        "threads": torch.get_num_threads(),
    }


def gradients_of_each(cases: dict, out):
    """Compute each case's gradients. Then the first rank goes on for a while, as it does to save a gathered model."""
    results = {kind: gradients(TrainConfig(**case["cfg"]), *case["folders"]) for kind, case in cases.items()}
    ranks = join_ranks()
    other = psutil.Process(ranks.gather(os.getpid())[1])
    return results | {"other_has_ended": ranks.is_first and bool(psutil.wait_procs([other], timeout=1)[0])}


def failing(how: str, out):
    ranks = join_ranks()
    if ranks.rank == 1:
        if how == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        raise ValueError("the real cause")
    ranks.sum(0) if how == "killed" else time.sleep(600)


@pytest.mark.parametrize(
    "device", [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=pytest.mark.gpu)]
)
def test_ranks_make_the_update_of_one_and_none_ends_while_another_is_at_work(
    shared_steps, configure, on_ranks, monkeypatch, device
):
    if device == "cpu":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    elif torch.cuda.device_count() < 2:
        pytest.skip("there are too few GPUs")
    cfg, cases = configure(*EXACT).train, {}
    for kind, sentences in {"t5": 2, "marian": 2, "marian_untied": None, "smollm": 2}.items():
        steps = shared_steps("train", "train.max_steps=0", kind=kind)
        folders = [str(steps["remap"] / "model"), str(steps["tokenize"])]
        cases[kind] = {"cfg": vars(cfg) | {"max_sentences": sentences}, "folders": folders}
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):  # as Snakemake sets them
        monkeypatch.setenv(variable, "2")
    results = on_ranks(gradients_of_each, 2, cases=cases)
    assert not results["other_has_ended"]
    for kind, case in cases.items():
        distributed, alone = results[kind], gradients(cfg, *case["folders"])
        assert (distributed["all_reduces"], distributed["threads"]) == (4, 1)
        for name in ("losses", "gradients"):
            np.testing.assert_allclose(distributed[name], alone[name], rtol=1e-3, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "error", "message"),
    [
        ("raises", RuntimeError, r"(?s)Rank 1 failed.*the real cause"),
        ("killed", InputError, "Rank 1 was ended by SIGKILL"),
    ],
)
def test_a_rank_that_fails_ends_the_others_and_is_the_one_shown(on_ranks, tmp_path, how, error, message):
    with pytest.raises(error, match=message):
        on_ranks(failing, 2, how=how)
    assert not left_behind(tmp_path, 5)


@pytest.mark.slow
def test_a_run_goes_on_with_more_ranks_and_each_sentence_is_decoded_once(run_steps, parents, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    settings = (
        *EXACT,
        "train.max_steps=30",
        "train.validate_steps=30",
        "train.checkpoint_steps=10",
        "train.keep_checkpoints=3",
        "evaluate.max_tokens=40",
    )
    # Flan has no ReLU, which a rounding error can switch on or off, so that two right trainings drift apart.
    run_flan = partial(run_steps, "evaluate", *settings, parent=parents["flan"])
    alone = run_flan()
    shutil.copytree(tmp_path / "results", tmp_path / "again")
    for step in ("train", "evaluate"):
        (tmp_path / "again" / alone[step].relative_to(tmp_path / "results") / "stats.json").unlink()
    for late in sorted(tmp_path.glob("again/steps/train/*/checkpoints/*"))[1:]:
        shutil.rmtree(late)
    distributed = run_flan("train.devices=2", results=tmp_path / "again")

    assert "resuming after update 10" in (distributed["train"] / "log").read_text()
    ours, theirs = (read_record(run["train"] / "stats.json") for run in (distributed, alone))
    assert (ours["ranks"], ours["pairs"]) == (2, theirs["pairs"])
    assert ours["dev_loss"] == pytest.approx(theirs["dev_loss"], rel=1e-4)
    torch.testing.assert_close(
        *(load_file(run["train"] / "model" / "model.safetensors") for run in (distributed, alone)), rtol=0, atol=1e-4
    )
    outputs = [(run["evaluate"] / "test.hyp").read_text().splitlines() for run in (distributed, alone)]
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) == 7


def test_two_runs_take_different_gpus_and_a_third_waits(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(gpus.tempfile, "gettempdir", lambda: str(tmp_path))
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)

    def claim(stack, count):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
        stack.enter_context(gpus.claimed(count))
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with ExitStack() as first, ExitStack() as others:
        assert (claim(first, 2), claim(others, 1)) == ("4,5", "7")
        monkeypatch.setattr(gpus.time, "sleep", lambda _: first.close())
        assert claim(others, 1) == "4"
        with pytest.raises(InputError, match="shows 3 GPUs"):
            claim(others, 4)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_a_gpu_learns_the_task(run_steps, precision):
    settings = "parent=scratch_tiny", "train.max_steps=300", "train.warmup_steps=30", "evaluate.max_length=9"
    folders = run_steps("score", *settings, f"train.precision={precision}", parent=None)
    assert read_record(folders["train"] / "stats.json")["device"] == "cuda"
    assert read_record(folders["score"] / "stats.json")["test"]["chrf"] > 75
