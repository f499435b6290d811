"""`train.shard`, and DDP in the phases of freezing, against one process that holds the whole model.

Each start of ranks runs many trainings.
"""

import errno
import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors import safe_open

from regraft.base.errors import InputError
from regraft.base.signals import Stopped
from regraft.config.schema import MixConfig, TrainConfig
from regraft.models.io import load_model
from regraft.steps.train import train
from regraft.steps.trials import trials
from regraft.training.shards import local
from regraft.training.trainer import Trainer
from regraft.training.updater import NOT_FINITE, OVERFLOW
from runs import read_record
from trainings import interrupt, same, saved_parameters

# With two pairs at a time, the ranks have unequal numbers of micro-batches, in updates and on dev.
SHORT = {"max_steps": 6, "validate_steps": 2, "warmup_steps": 1, "dropout": 0.0, "max_sentences": 2, "log_steps": 1}
SHORT |= {"batch_tokens": 64, "forward": "reference"}
PHASES = {"new_rows_steps": 2, "freeze": ["encoder.layers.*"], "freeze_steps": 2}
CASES = {
    "relative rates": ("t5", {"weight_decay": 0.1, "clip_norm": 0.1, "average_best": 2, "embedding_factor": 2.0}),
    "averaged": ("marian", {"average_best": 2, "max_steps": 4}),
    "phases": ("marian", PHASES | {"gradient_checkpointing": True}),
    "a rank without rows": ("flan", {"lora_rank": 2}),
    "a rank without pairs": ("marian_untied", {"batch_tokens": 12}),
    "bf16": ("nllb", {"precision": "bf16", "max_sentences": 1, "max_steps": 2}),
    "overflow": ("marian", {"precision": "fp16", "max_sentences": 1, "max_steps": 3}),
    "not finite": ("marian", {}),
    "decoder-only": ("qwen3", {"gradient_checkpointing": True}),
    "decoder-only with adapters": ("gpt2", {"lora_rank": 2}),
    "worse than the start": ("t5", {"lr": 30.0, "max_steps": 2}),
    "stopped": ("marian", PHASES),
    "trials": ("t5", {"lr": "auto", "max_trials": 2, "trial_steps": 2}),
}
UNSHARDED = {"shard": False, "forward": "fast", "new_rows_steps": 2, "best_by": "chrf", "validate_steps": 6}
CASES |= {
    "DDP in phases": ("t5", UNSHARDED | {"freeze": ["encoder.block.*"], "freeze_steps": 2}),
    "DDP with adapters": ("t5", UNSHARDED | {"lora_rank": 2}),
}


def add_fault(name, patch):
    """Let the case's fault strike in the third update, on the last rank alone."""
    mask_gradients, calls = Trainer._mask_gradients, []

    def faulty(trainer):
        calls.append(mask_gradients(trainer))
        if len(calls) != 3 or trainer.ranks.rank != trainer.ranks.count - 1:
            return
        if name == "not finite":
            local(trainer.model.get_output_embeddings().weight.grad)[0] = torch.nan
        elif name == "stopped" and trainer.is_sharded:
            os.kill(os.getpid(), signal.SIGURG)
        elif name == "full disk":
            patch.setattr("safetensors.torch.save", raise_full_disk)

    patch.setattr(Trainer, "_mask_gradients", faulty)


def raise_full_disk(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def run_cases(cases: dict, with_faults: bool, out):
    """Run each case on this rank, and return its statistics, or else the message that ended it."""
    results = {}
    for name, case in cases.items():
        paths = {role: Path(path) for role, path in case.items() if role != "cfg"}
        step, loss_weights = trials if name == "trials" else train, [1000.0] if name == "overflow" else []
        with pytest.MonkeyPatch.context() as patch:
            if with_faults:
                add_fault(name, patch)
            if name == "averaged":  # while the loss still falls, the mean is worse than the last checkpoint
                patch.setattr("regraft.training.selection.ranking_key", lambda figures: 0)
            try:
                cfg = TrainConfig(**case["cfg"])
                results[name] = step(cfg, 1, MixConfig(), [], loss_weights, **paths, out=paths["folder"] / "out")
            except (Stopped, InputError) as error:
                results[name] = str(error)
    return results


@pytest.fixture
def make_case(shared_steps, configure, tmp_path):
    defaults = configure().train

    def make_case(name, kind, settings, shard):
        inputs = shared_steps("train", "train.max_steps=0", kind=kind)
        (folder := tmp_path / f"{name}, shard={shard}").mkdir()
        cfg = replace(defaults, **SHORT | {"shard": shard} | settings)
        roles = ["remap", "tokenize", *(["corpus"] if cfg.best_by == "chrf" else [])]
        return {"cfg": vars(cfg), "folder": str(folder)} | {role: str(inputs[role]) for role in roles}

    return make_case


def close_to(record, **tolerance):
    """Allow the tolerance in a record's floats. Its counts, texts and nulls must be equal."""
    return {key: pytest.approx(each, **tolerance) if isinstance(each, float) else each for key, each in record.items()}


def assert_same_training(sharded, alone, tolerance=1e-3):
    """Compare the losses, the first gradients, the models' folders, and the parameters' changes from the start."""
    ours, theirs = (Path(case["folder"], "out") for case in (sharded, alone))
    for entry, expected in zip(*(read_record(out / "history.json")["history"] for out in (ours, theirs)), strict=True):
        assert entry | {"seconds": 0} == close_to(expected | {"seconds": 0}, rel=tolerance)
    gradients, expected = (read_record(out / "layers.json")["first"]["gradients"] for out in (ours, theirs))
    assert gradients.keys() == expected.keys()
    for name, stats in gradients.items():
        assert stats == close_to(expected[name], rel=tolerance, abs=tolerance / 100)
    assert (ours / "model" / "config.json").read_text() == (theirs / "model" / "config.json").read_text()

    start, trained, expected = (
        dict(load_model(folder / "model").named_parameters()) for folder in (Path(alone["remap"]), ours, theirs)
    )
    assert saved_parameters(ours).keys() == saved_parameters(theirs).keys()
    for name in start:
        if not name.endswith("k_proj.bias"):  # its gradient is zero but for rounding, which Adam magnifies
            assert (trained[name] - expected[name]).norm() <= 10 * tolerance * (expected[name] - start[name]).norm()
            unmoved_rows = (expected[name] == start[name]).all(dim=-1)
            assert torch.equal(trained[name][unmoved_rows], start[name][unmoved_rows])


@pytest.mark.slow
@pytest.mark.parametrize(("device", "devices"), [("cpu", 3), pytest.param("cuda", 2, marks=pytest.mark.gpu)])
def test_ranks_train_as_one_process_and_resume_on_fewer(make_case, on_ranks, monkeypatch, device, devices):
    if device == "cpu":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    elif torch.cuda.device_count() < devices:
        pytest.skip("there are too few GPUs")
    sharded, alone = ({name: make_case(name, *case, shard) for name, case in CASES.items()} for shard in (True, False))
    sharded["full disk"] = make_case("full disk", "marian", {}, shard=True)
    expected, results = run_cases(alone, True, None), on_ranks(run_cases, devices, cases=sharded, with_faults=True)

    assert results["stopped"] == "saved and stopped after update 3 of 6"
    assert "No checkpoint was saved" in results["full disk"]
    assert "goes on from update 2" in results["full disk"]
    assert list(results["not finite"]["skipped_pairs"]) == [NOT_FINITE]
    assert list(results["overflow"]["skipped_pairs"]) == [OVERFLOW]
    assert results["worse than the start"]["best_step"] == 0
    assert [results[name]["best_step"] for name in ("DDP in phases", "DDP with adapters")] == [6, 6]
    assert (results["averaged"]["averaged_steps"], "averaged_steps" in results["relative rates"]) == ([2, 4], False)
    for trial, expected_trial in zip(results["trials"]["trials"], expected["trials"]["trials"], strict=True):
        assert trial == close_to(expected_trial, rel=1e-4)

    on_one = sharded["stopped"] | {"folder": shutil.copytree(folder := sharded["stopped"]["folder"], f"{folder}, one")}
    resumed = [run_cases({"stopped": on_one}, False, None)]
    resumed.append(on_ranks(run_cases, 2, cases={"stopped": sharded["stopped"]}, with_faults=False))
    assert [result["stopped"]["ranks"] for result in resumed] == [1, 2]
    assert_same_training(on_one, alone["stopped"])
    for name in CASES.keys() - {"trials", "worse than the start"}:
        assert_same_training(sharded[name], alone[name], 1e-2 if name in ("bf16", "overflow") else 1e-3)


@pytest.mark.parametrize("damage", [None, "weights/*", "optimizer/*", "crc32.json"])
def test_sharded_checkpoints_hold_no_pickles_and_resume_exactly(training, once, monkeypatch, damage):
    settings = {"max_steps": 5, "checkpoint_steps": 2, "dropout": 0.2, "new_rows_steps": 2}
    unbroken = once("five updates", training("marian", forward="reference", **settings).run)
    run = training("marian", shard=True, **settings)
    interrupt(monkeypatch, Trainer, "update", 4)
    with pytest.raises(KeyboardInterrupt):
        run.run()
    newest = max((run.folder / "checkpoints").iterdir())
    for file in newest.rglob("*.*"):
        assert read_record(file) if file.suffix == ".json" else safe_open(file, "pt").keys()
    if damage:
        max(newest.glob(damage)).unlink()
    assert f"resuming after update {2 if damage else 4}" in run.run().log
    assert "saves no memory on one rank" in run.log
    assert same(run.parameters, unbroken.parameters)
