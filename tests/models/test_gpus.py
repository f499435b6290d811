"""What regraft does about GPUs. The tests that are not marked `gpu` pretend one, and fail it with torch's messages."""

import logging
import os
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from regraft.base import visible_gpus
from regraft.base.errors import InputError
from regraft.batches.token_store import TokenizedPairs
from regraft.config.compose import compose
from regraft.config.sweeps import compose_sweep
from regraft.inference.torch_backends import Generate, settings_of
from regraft.models import hardware
from regraft.models.io import load_model
from regraft.models.ranks import Ranks, join_ranks, wait_for_all_ranks
from regraft.steps import evaluate
from regraft.training import forward
from regraft.training.checkpoints import Checkpoints
from regraft.training.memory import tokens_that_fit
from regraft.training.progress import Progress
from regraft.training.trainer import Trainer
from regraft.translate import Translator
from regraft.workflow import gpus, job, slurm
from regraft.workflow.sweep_plan import plan_all
from runs import read_record, restoring_signals_and_logs
from trainings import same
from utterances import write_corpus

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040). Please update your GPU driver"
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nFor debugging consider passing"
SHORT = "train.max_steps=1", "data.test_size=3", "evaluate.max_length=4"


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Pretend a machine with some GPUs, whose torch fails on them with `error`, or else is a CPU build."""

    def machine(count, error=None, counted_by_torch=0):
        (dev := tmp_path / "dev").mkdir()
        for name in ("nvidiactl", "nvidia-uvm", *(f"nvidia{index}" for index in range(count))):
            (dev / name).touch()
        for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID", "SLURM_STEP_ID"):
            monkeypatch.delenv(name, raising=False)

        monkeypatch.setattr(visible_gpus, "DEVICE_FILES", dev)
        monkeypatch.setattr(gpus, "tempfile", SimpleNamespace(gettempdir=lambda: str(tmp_path)))
        monkeypatch.setattr(hardware, "_run_a_kernel", raising(error))
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: error is not None)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: NO_KERNEL in str(error))
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: counted_by_torch)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla V100")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80"])

    return machine


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (None, "built without CUDA. Install a build with CUDA"),
        (RuntimeError(OLD_DRIVER), "too old for this torch.*Update the driver"),
        (torch.AcceleratorError(NO_KERNEL), r"V100 has compute capability 7\.0.*sm_75, sm_80\. Install"),
        (RuntimeError("No CUDA GPUs are available"), "CUDA_VISIBLE_DEVICES=5 names no GPU"),
        (torch.AcceleratorError("CUDA error: CUDA-capable device(s) is/are busy or unavailable"), "full or taken"),
        (RuntimeError("CUDA unknown error - this may be due to"), r"\(CUDA unknown error.*Check the driver"),
    ],
)
def test_an_unusable_gpu_is_refused_in_one_line_with_the_remedy(machine, monkeypatch, error, message):
    machine(1, error)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5")
    with pytest.raises(InputError, match=f'^.*{message}.*CUDA_VISIBLE_DEVICES="" before the command.$'):
        join_ranks()


def test_a_gpu_without_a_device_file_is_found_through_torch(machine):
    machine(0, RuntimeError(OLD_DRIVER), counted_by_torch=1)  # as under WSL
    with pytest.raises(InputError, match="too old"):
        join_ranks()


@pytest.mark.parametrize(("count", "visible"), [(2, ""), (2, "-1"), (2, "NoDevFiles"), (0, "0"), (0, None)])
def test_the_cpu_is_used_where_it_is_asked_for_or_there_is_no_gpu(machine, monkeypatch, count, visible):
    machine(count, RuntimeError(OLD_DRIVER))
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert join_ranks().device.type == "cpu"


def test_a_slurm_job_does_not_count_the_gpus_that_it_may_not_open(machine, monkeypatch):
    machine(3)
    monkeypatch.setattr(os, "access", lambda file, mode: file.name == "nvidia1")
    assert visible_gpus.count() == 3
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert visible_gpus.count() == 1


def test_only_the_steps_that_would_use_the_gpu_stop(machine, run_steps, monkeypatch, tmp_path):
    machine(1)
    with pytest.raises(SystemExit):
        run_steps("train", *SHORT)
    [failed] = tmp_path.glob("results/steps/*/*/failed")
    assert (failed.parts[-3], "without CUDA" in failed.read_text()) == ("train", True)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert read_record(run_steps("train", *SHORT)["train"] / "stats.json")["device"] == "cpu"
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with pytest.raises(SystemExit):
        run_steps("evaluate", *SHORT)
    assert (run_steps("report", *SHORT, "evaluate.precision=int8")["report"] / "stats.json").exists()


def test_translate_warns_of_an_unusable_gpu_and_goes_on(shared_steps, machine, monkeypatch, caplog):
    folder = shared_steps("train", "train.max_steps=0")["train"]
    machine(1, torch.AcceleratorError(NO_KERNEL), counted_by_torch=1)
    monkeypatch.setattr(logging.getLogger("regraft"), "handlers", [caplog.handler])
    assert Translator(folder, beam=1, raw=True).translate([""]) == [""]
    assert "compute capability 7.0" in caplog.text


def test_scoring_frames_takes_a_free_gpu_and_asks_slurm_for_one(machine, monkeypatch, tmp_path):
    machine(2, counted_by_torch=2)
    launch, visible = plan_all([compose([*write_corpus(tmp_path / "data"), "train.devices=2"])], tmp_path), []
    [scoring] = (planned for planned in launch.jobs.values() if planned.step == "frames_score")
    monkeypatch.setattr(job, "call", lambda *_: visible.append(os.environ.get("CUDA_VISIBLE_DEVICES")) or {})
    scoring.freeze(tmp_path)
    with gpus.claimed(1), restoring_signals_and_logs():
        os.environ["CUDA_VISIBLE_DEVICES"] = "0,1"  # as in another run
        job.run(scoring, launch, tmp_path)
    assert (visible, slurm.resources(scoring)["gres"]) == (["1"], "gpu:1")


def test_a_rank_waits_for_its_gpu_before_it_tells_the_others_that_it_is_done(monkeypatch):
    events = []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: events.append("the GPU is idle"))
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr("regraft.models.ranks._joined", Ranks)
    monkeypatch.setattr(Ranks, "barrier", lambda _: events.append("barrier"))
    wait_for_all_ranks()
    assert events == ["the GPU is idle", "barrier"]


def test_steps_in_one_allocation_take_different_gpus_and_other_jobs_keep_theirs(machine, monkeypatch):
    machine(2, counted_by_torch=2)
    monkeypatch.setattr(gpus.time, "sleep", lambda _: pytest.fail("it waits for a GPU that is free"))

    with ExitStack() as running:

        def claim(count, job, step=None):
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
            monkeypatch.setenv("SLURM_JOB_ID", job)
            if step:
                monkeypatch.setenv("SLURM_STEP_ID", step)
            running.enter_context(gpus.claimed(count))
            return os.environ["CUDA_VISIBLE_DEVICES"]

        assert [claim(1, job="7"), claim(1, job="7")] == ["0", "1"]
        assert [claim(2, job="8"), claim(2, job="9", step="0"), claim(2, job="9", step="1")] == ["0,1"] * 3
        with pytest.raises(InputError, match="this Slurm job has 2 GPUs"):
            claim(3, job="10")


@pytest.mark.parametrize(("visible", "nodes", "at_once"), [("0,1,2,3", 1, 3), ("2,3", 1, 2), ("0,1,2,3", 2, 1)])
def test_a_sweep_trains_side_by_side_on_the_gpus_of_its_allocation(
    machine, monkeypatch, parents, toy, tmp_path, visible, nodes, at_once
):
    machine(4)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    overrides = ["data.source_lang=en", "data.target_lang=el", "seed=1,2,3", f"train.nodes={nodes}"]
    configs = compose_sweep(overrides, {"data.train": str(toy), "parent.model": str(parents["t5"])})
    assert {job.at_once for job in plan_all(configs, tmp_path).jobs.values() if job.step == "train"} == {at_once}


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        torch.AcceleratorError("CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes."),
        RuntimeError("std::bad_alloc"),
        RuntimeError("failed to allocated memory"),  # CTranslate2's spelling
    ],
)
def test_every_kind_of_running_out_of_memory_halves_the_batch(error):
    def try_batch(rows, width):
        if rows * width > 40:
            raise error

    assert tokens_that_fit(try_batch, np.full(100, 8), 128, None) == 32


def test_another_error_of_cuda_is_not_taken_for_a_lack_of_memory():
    with pytest.raises(torch.AcceleratorError), hardware.memory_bounded_by("train.max_tokens"):
        raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered")


@pytest.mark.parametrize(
    ("part", "remedy"),
    [
        ("inference.torch_engine.load_model", "The model alone does not fit"),
        ("inference.torch_engine.fastest_backend", "The model alone does not fit"),
        ("inference.ct2_backend.CT2Backend.beams", "Lower evaluate.max_tokens"),
        ("inference.decoded_sets.write_texts", "Lower evaluate.max_tokens"),
    ],
)
def test_evaluate_names_a_remedy_wherever_memory_runs_out(shared_steps, configure, monkeypatch, tmp_path, part, remedy):
    folders, cfg = shared_steps("train", "train.max_steps=0"), configure("evaluate.max_length=3").evaluate
    monkeypatch.setattr(f"regraft.{part}", raising(torch.AcceleratorError("CUDA error: out of memory")))
    with pytest.raises(InputError, match=remedy):
        evaluate.evaluate(cfg, folders["corpus"], folders["tokenize"], tmp_path, folders["train"])


@pytest.fixture
def prepared(shared_steps, configure):
    """Return a trainer that is ready for its first update, and its pairs."""

    def prepared(kind, *overrides):
        folders = shared_steps("train", "train.max_steps=0", kind=kind)
        trainer = Trainer(load_model(folders["remap"] / "model"), configure(*overrides).train)
        pairs = TokenizedPairs(folders["tokenize"], "train")
        trainer.prepare(pairs, pairs)
        return trainer, pairs

    return prepared


def test_attention_never_goes_to_cudnn_and_the_callers_choice_is_kept(prepared, monkeypatch):
    allowed, attention = [], forward.scaled_dot_product_attention

    def record(*arguments, **keywords):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attention(*arguments, **keywords)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", record)
    trainer, pairs = prepared("marian", "train.forward=reference", "train.gradient_checkpointing=true")
    backend, settings = Generate(trainer.model), replace(settings_of(trainer.model), max_length=3)
    for work in (
        lambda: trainer.prepare(pairs, pairs),
        lambda: trainer.update(pairs, np.arange(4), 0.0),
        lambda: trainer.loss(pairs),
        lambda: list(backend.best([[pairs.source[0]]], settings)),
    ):
        allowed.clear()
        work()
        assert set(allowed) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(
    ("device", "settings", "tokens", "due"),
    [
        ("cpu", {}, 4096, [200]),
        ("cuda", {}, 6000, []),
        ("cuda", {"max_tokens": 500, "checkpoint_steps": 80}, 500, [80, 160]),
    ],
)
def test_unset_keys_follow_the_device_and_set_ones_hold(prepared, monkeypatch, tmp_path, device, settings, tokens, due):
    small, pairs = prepared("t5")
    unset = {"batch_tokens": 6000, "max_tokens": None, "checkpoint_steps": None}
    trainer = Trainer(small.model, replace(small.cfg, **unset | settings))
    trainer.device = torch.device(device)
    trainer.ranks = Ranks(trainer.device)
    monkeypatch.setattr(trainer, "_try_batch", lambda *_: None)
    monkeypatch.setattr(trainer, "_summed_loss", lambda *_: None)
    trainer.prepare(pairs, pairs)
    assert trainer.max_tokens == tokens
    assert list(filter(Checkpoints(tmp_path, trainer).is_due, range(1, 201))) == due


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["t5", "marian", "nllb"])
def test_an_update_neither_waits_for_the_gpu_nor_uses_cudnn_attention(prepared, kind):
    trainer, pairs = prepared(kind, "train.precision=auto")
    trainer.update(pairs, np.arange(20), 1e-4)()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        torch.cuda.set_sync_debug_mode("error")
        try:
            result = trainer.update(pairs, np.arange(20), 1e-4)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert not result().skipped
    attentions = {event.name for event in profile.events() if "attention" in event.name}
    assert attentions
    assert not [name for name in attentions if "cudnn" in name]


@pytest.mark.gpu
def test_a_checkpoint_does_not_wait_for_the_gpu_and_has_no_later_update(prepared, tmp_path):
    trainer, pairs = prepared("t5")
    checkpoints, rows = Checkpoints(tmp_path, trainer), np.arange(20)
    trainer.update(pairs, rows, 0.01)()
    expected = {name: parameter.detach().cpu() for name, parameter in trainer.parameters.items()}
    torch.cuda._sleep(10**9)  # the copies are still queued when the writer starts, and when the next update comes
    torch.cuda.set_sync_debug_mode("error")
    try:
        checkpoints.save(Progress(step=1))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    trainer.update(pairs, rows, 0.01)()
    checkpoints.close()
    assert not same({name: parameter.cpu() for name, parameter in trainer.parameters.items()}, expected)
    checkpoints.load_parameters(1)
    assert same({name: parameter.cpu() for name, parameter in trainer.parameters.items()}, expected)


@pytest.mark.gpu
def test_a_batch_that_is_too_large_for_the_gpu_is_halved_until_it_fits():
    memory = torch.cuda.get_device_properties(0).total_memory

    def try_batch(rows, width):
        torch.empty(rows * memory // 64, dtype=torch.uint8, device="cuda")

    assert tokens_that_fit(try_batch, np.ones(256, np.int64), 256, None) < 64
    torch.cuda.empty_cache()


@pytest.mark.gpu
def test_each_gpu_is_usable_and_one_that_is_not_there_is_refused():
    count = torch.cuda.device_count()
    assert [hardware.gpu_problem(index) for index in range(count)] == [None] * count
    with pytest.raises(InputError, match="cannot use the GPU"):
        hardware.require_device(count)
