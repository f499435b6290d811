"""Chooses the device and the precision."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from regraft.errors import InputError

log = logging.getLogger(__name__)


def choose_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def choose_precision(wanted: str, device: torch.device) -> str:
    if wanted == "auto":
        return "bf16" if has_bf16(device) else "fp32"
    if wanted == "bf16" and not has_bf16(device):
        log.warning("This %s only emulates bf16, which is far slower than train.precision=fp32.", device.type.upper())
    return wanted


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def memory_bounded_by(key: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(f"The GPU ran out of memory. Lower {key} and run again; no finished work is lost.") from None
