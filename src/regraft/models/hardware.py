"""Chooses the device and the precision, and moves data to and from the device."""

import ctypes
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray

from regraft.base.errors import InputError

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}

log = logging.getLogger(__name__)


def choose_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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


def keep_freed_memory() -> None:
    """Stop glibc from returning each update's memory to the kernel, only to fault it in again for the next."""
    trim_threshold, mmap_threshold = -1, -3  # the numbers of these options in malloc.h
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(trim_threshold, 2**30)
        set_option(mmap_threshold, 2**25)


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
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


@contextmanager
def memory_bounded_by(key: str) -> Iterator[None]:
    """Turn running out of memory into an InputError that names `key` as the setting to lower."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(f"The device ran out of memory. Lower {key} and run again; no saved work is lost.") from None
