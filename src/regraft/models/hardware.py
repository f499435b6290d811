"""Chooses the device and the precision, and moves data to and from the device."""

import ctypes
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray

from regraft.base import visible_gpus
from regraft.base.errors import InputError, gist
from regraft.base.visible_gpus import VISIBLE

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
CPU = torch.device("cpu")
TORCH_BUILDS = "https://pytorch.org/get-started/locally/"
ASK_FOR_CPU = f'To use the CPU on purpose, put {VISIBLE}="" before the command.'
OUT_OF_MEMORY = re.compile(
    "out of memory"  # CUDA itself, as for a context, a kernel's code or pinned memory; also NCCL
    "|_ALLOC(ATION)?_FAILED"  # cuBLAS and cuDNN
    "|(can't|cannot|could not|failed to) allocated? memory|bad_alloc",  # the host, in torch and CTranslate2
    re.IGNORECASE,
)
"""Only torch's own GPU allocator raises OutOfMemoryError. The others raise a RuntimeError with these words."""
CACHED_KERNELS = 64
"""That is enough for the shapes of one batch, which every layer uses again."""

log = logging.getLogger(__name__)


def require_device(index: int = 0) -> torch.device:
    """Return the GPU of this index, or the CPU if none is in sight. Refuse a GPU that torch cannot use."""
    if problem := gpu_problem(index):
        raise InputError(f"{problem} {ASK_FOR_CPU}")
    return torch.device("cuda", index) if torch.cuda.is_available() else CPU


def choose_device() -> torch.device:
    """Return the current GPU, or else the CPU. This is for short work, so an unusable GPU is only a warning."""
    if problem := gpu_problem(torch.cuda.current_device() if torch.cuda.is_initialized() else 0):
        log.warning("%s The CPU is used instead.", problem)
    return torch.device("cuda") if not problem and torch.cuda.is_available() else CPU


def gpus_in_sight() -> int:
    """Count the GPUs, usable or not, without taking memory on any. torch's CPU build counts none by itself."""
    with warnings.catch_warnings(action="ignore"):
        return 0 if visible_gpus.are_hidden() else torch.cuda.device_count() or visible_gpus.count()


def gpu_problem(index: int) -> str | None:
    """Say why torch cannot compute on a GPU, and what would mend that. Return None if it can, or if there is none."""
    if not gpus_in_sight():
        return None
    if not torch.backends.cuda.is_built():
        return (
            f"This machine has a GPU, but torch {torch.__version__} is built without CUDA. "
            f"Install a build with CUDA from {TORCH_BUILDS}."
        )
    # `is_available` is false without an error for an old driver, and true for a GPU for which torch has no kernels.
    try:
        with warnings.catch_warnings(action="ignore"):
            _run_a_kernel(index)
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return _explain_gpu_error(error, index)
    return None


def _run_a_kernel(index: int) -> None:
    torch.ones(1, device=torch.device("cuda", index)).add(1).item()


def _explain_gpu_error(error: Exception, index: int) -> str:
    if "driver on your system is too old" in str(error):
        return (
            f"The NVIDIA driver is too old for this torch, which is built for CUDA {torch.version.cuda}. Update the "
            f"driver, or install a build for the CUDA version that nvidia-smi shows, from {TORCH_BUILDS}."
        )
    if "no kernel image" in str(error):
        major, minor = torch.cuda.get_device_capability(index)
        return (
            f"The {torch.cuda.get_device_name(index)} has compute capability {major}.{minor}, and this torch is built "
            f"for {', '.join(torch.cuda.get_arch_list())}. Install a build that has it from {TORCH_BUILDS}; "
            "an older GPU needs one for an older CUDA."
        )
    if "No CUDA GPUs are available" in str(error) and VISIBLE in os.environ:
        return f"{VISIBLE}={os.environ[VISIBLE]} names no GPU that CUDA finds. Choose among those of nvidia-smi -L."
    if is_out_of_memory(error) or "busy or unavailable" in str(error):
        return (
            f"The GPU is full or taken ({gist(error)}). See nvidia-smi for what uses it, or name another in {VISIBLE}."
        )
    return f"torch cannot use the GPU ({gist(error)}). Check the driver with nvidia-smi."


def choose_precision(wanted: str, device: torch.device) -> str:
    if wanted == "auto":
        return "bf16" if has_bf16(device) else "fp32"
    if (wanted == "bf16" and not has_bf16(device)) or (wanted == "fp16" and device.type == "cpu"):
        log.warning(
            "This %s may only emulate %s, which is far slower than train.precision=fp32.", device.type.upper(), wanted
        )
    return wanted


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def keep_freed_memory(largest_block: int = 2**25) -> None:
    """Stop glibc from returning each update's memory to the kernel, only to fault it in again for the next.

    Blocks of more bytes than `largest_block` are still returned at once.
    """
    trim_threshold, mmap_threshold = -1, -3  # the numbers of these options in malloc.h
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(trim_threshold, 2**30)
        set_option(mmap_threshold, largest_block)


def cache_few_kernels() -> None:
    """Keep oneDNN, which multiplies in bf16 on a CPU, from caching a kernel for each of the last 1,024 shapes.

    Every batch has shapes of its own. Their kernels would lie scattered over the heap, which then keeps growing.
    Call this before the first product.
    """
    for variable in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":  # the second is torch's cache above it
        os.environ.setdefault(variable, str(CACHED_KERNELS))


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """Keep attention from cuDNN, which torch prefers on an H100. It plans anew for each shape, and we have hundreds."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


def to_device(values: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Copy an array to the device without waiting for the work that is queued there."""
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def read_later(values: torch.Tensor) -> Callable[[], list[float]]:
    """Start copying `values` to the host, and return a function that waits for that copy but for no later work."""
    copy, copied = values.to("cpu", non_blocking=True), torch.get_device_module(values.device).Event()
    copied.record()

    def read() -> list[float]:
        copied.synchronize()
        return copy.tolist()

    return read


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(OUT_OF_MEMORY.search(str(error)))


@contextmanager
def memory_bounded_by(key: str) -> Iterator[None]:
    """Turn running out of memory into an InputError that names `key` as the setting to lower."""
    with out_of_memory_as(f"The device ran out of memory. Lower {key} and run again; no saved work is lost."):
        yield


@contextmanager
def room_for_model(remedy: str = "choose a device with more") -> Iterator[None]:
    """Turn running out of memory into an InputError, where the model's weights alone are too much."""
    message = f"The model alone does not fit into the device's memory. End other programs that use it, or {remedy}."
    with out_of_memory_as(message):
        yield


@contextmanager
def out_of_memory_as(message: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(message) from None
