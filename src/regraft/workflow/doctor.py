"""The checks of `regraft doctor`. Each returns what it found, or raises an error."""

import platform
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch
from transformers import GenerationConfig

from regraft.base import signals, visible_gpus
from regraft.base.errors import InputError, in_plain_words
from regraft.base.processes import cores
from regraft.batches.token_store import TokenizedPairs
from regraft.inference.backend import Backend, SearchSettings
from regraft.inference.torch_backends import Converted, Generate, fastest_backend, settings_of
from regraft.models.hardware import choose_precision, gpus_in_sight, require_device
from regraft.models.io import Model
from regraft.workflow import doctor_task as task
from regraft.workflow.launch import Job
from regraft.workflow.torchrun import run_on_ranks

TOLERANCES = {"fp32": 0.01, "bf16": 0.1}
"""A gradient may differ from the reference's by this share of its norm."""
LEARNT_LOSS = 0.3
SENTENCES, MOST_MISTAKES = 40, 4
RANKS_SECONDS = 120
"""Ranks that cannot reach each other hang, and do not fail."""


class Finding(NamedTuple):
    subject: str
    is_well: bool
    text: str


def examine() -> Iterator[Finding]:
    """Run each check whose preconditions are met."""
    torch.set_num_threads(1)  # on a busy machine, more threads only make a tiny model wait
    yield _finding("system", _system)
    with tempfile.TemporaryDirectory() as folder:
        pairs = task.write_pairs(Path(folder))
        # This comes first, because a GPU in exclusive mode takes no rank once this process has used it.
        ranks = _finding("ranks", _ranks, Path(folder))
        devices = [_finding(f"GPU {index}", _gpu, index) for index in range(gpus_in_sight())]
        yield from devices or [_finding("device", _cpu)]
        if devices and not devices[0].is_well:
            return
        precision = choose_precision("auto", require_device())
        yield Finding("precision", True, f"train.precision=auto trains in {precision}")
        yield _finding("forward", _forward, precision, pairs)
        model = task.new_model("marian")
        yield (training := _finding("training", _training, model, precision, pairs))
        yield ranks
        if training.is_well:
            yield _finding("decoding", _decoding, model, pairs)
            yield _finding("decoder-only", _decoder_only, precision, pairs)


def _finding(subject: str, check: Callable[..., str], *arguments: Any) -> Finding:
    try:
        return Finding(subject, True, check(*arguments))
    except signals.Stopped:  # the ranks' answer to Ctrl-C
        raise KeyboardInterrupt from None
    except Exception as error:  # a broken machine can fail in any way, and the other checks still have something to say
        return Finding(subject, False, in_plain_words(error) or _in_one_line(error))


def _in_one_line(error: Exception) -> str:
    """Return the first line of an error, or for a rank's traceback the line that names its cause."""
    lines = str(error).splitlines() or [""]
    causes = [line for line in lines[1:] if line.partition(": ")[0].endswith("Error")]
    return f"{lines[0]} {causes[0]}" if causes else f"{type(error).__name__}: {lines[0]}"


def _system() -> str:
    machine = f"{psutil.virtual_memory().total / 2**30:.0f} GiB, threads for a step: {cores()}"
    return f"Python {platform.python_version()}, torch {torch.__version__}, {machine}"


def _cpu() -> str:
    return f"the CPU, as {visible_gpus.VISIBLE} hides any GPU" if visible_gpus.are_hidden() else "the CPU; no GPU found"


def _gpu(index: int) -> str:
    device = require_device(index)
    gpu, (free, total) = torch.cuda.get_device_properties(device), torch.cuda.mem_get_info(device)
    return f"{gpu.name}, compute capability {gpu.major}.{gpu.minor}, {free / 2**30:.1f} of {total / 2**30:.1f} GiB free"


def _forward(precision: str, pairs: TokenizedPairs) -> str:
    errors = {}
    for tried in dict.fromkeys(["fp32", precision]):
        by_shape = {shape: task.gradient_error(shape, tried, pairs) for shape in task.SHAPES}
        for shape, error in by_shape.items():
            if not error <= TOLERANCES[tried]:  # NaN fails too
                remedy = "train.forward=reference" if tried == "fp32" else "train.precision=fp32"
                raise InputError(
                    f"In {tried}, the gradient of {shape} is off by {error:.2g} of its norm. Try {remedy}."
                )
        errors[tried] = max(by_shape.values())
    within = " and ".join(f"{error:.0e} in {tried}" for tried, error in errors.items())
    return f"the fast forward's gradient is the reference's, to within {within}"


def _training(model: Model, precision: str, pairs: TokenizedPairs) -> str:
    before, after = task.train(model, precision, pairs)
    text = f"{task.UPDATES} updates took a tiny model's loss from {before:.2f} to {after:.2f}"
    if not after <= LEARNT_LOSS:
        raise InputError(f"{text}, and not below {LEARNT_LOSS}. Install the versions in envs/requirements.txt.")
    return text


def _ranks(folder: Path) -> str:
    """Start a rank for each GPU, or two on the CPU, as `train.devices` does."""
    count = gpus_in_sight() or 2
    job = Job(step="doctor", key="", folder=".", settings={}, hashed_settings={}, inputs={}, files={}, devices=count)
    remedy = "Keep train.devices=1; on GPUs, NCCL_DEBUG=INFO says more."
    with _time_limit(RANKS_SECONDS, f"The ranks did not finish in {RANKS_SECONDS} seconds. {remedy}"):
        result = run_on_ranks(task.gradient_error_on_ranks, job, folder, folder)
    if not result["error"] <= TOLERANCES["fp32"]:
        raise InputError(f"The gradient of {count} ranks is off by {result['error']:.2g} of its norm. {remedy}")
    return f"train.devices={count} gives the gradient of one process, over {result['backend']}"


@contextmanager
def _time_limit(seconds: float, message: str) -> Iterator[None]:
    def give_up(*_: Any) -> None:
        raise InputError(message)

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def _decoding(model: Model, pairs: TokenizedPairs) -> str:
    """Try both backends. Where CTranslate2 cannot use the GPU, it is still needed for the export and for int8."""
    special_ids = {"eos_token_id": task.END, "pad_token_id": task.PAD, "decoder_start_token_id": task.PAD}
    model.generation_config = GenerationConfig(num_beams=4, early_stopping=True, max_length=8, **special_ids)
    settings = settings_of(model)
    counts = [_right_translations(Generate(model), settings, pairs)]
    chosen = fastest_backend(model, "fp32")
    converted = chosen if isinstance(chosen, Converted) else Converted(model.cpu(), "fp32")
    counts.append(_right_translations(converted, settings, pairs))
    text = f"transformers gets {counts[0]} of {SENTENCES} sentences right, and ctranslate2 {counts[1]}"
    if min(counts) < SENTENCES - MOST_MISTAKES:
        raise InputError(f"{text}. Install the versions in envs/requirements.txt.")
    return f"evaluate uses {chosen.name} on {chosen.device_type}; {text}"


def _decoder_only(precision: str, pairs: TokenizedPairs) -> str:
    model = task.new_model("llama")
    return f"{_training(model, precision, pairs)}; {_decoding(model, pairs)}"


def _right_translations(backend: Backend, settings: SearchSettings, pairs: TokenizedPairs) -> int:
    outputs = backend.best([[pairs.source[row] for row in range(SENTENCES)]], settings)
    return sum(ids == pairs.target[row] for row, ids in enumerate(outputs))
