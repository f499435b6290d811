"""Chooses the device and the precision."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from regraft.errors import InputError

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


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


@contextmanager
def memory_bounded_by(key: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(f"The device ran out of memory. Lower {key} and run again; no saved work is lost.") from None
