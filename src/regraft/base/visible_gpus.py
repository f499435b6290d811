"""Tells which NVIDIA GPUs this process is meant to use, without torch and without starting CUDA."""

import os
import re
from pathlib import Path

VISIBLE = "CUDA_VISIBLE_DEVICES"
DEVICE_FILES = Path("/dev")


def are_hidden() -> bool:
    """Tell whether the CPU is asked for. CUDA stops at an entry that names no GPU, such as an empty one or -1."""
    return VISIBLE in os.environ and not re.match(r"\s*\+?\d|GPU-|MIG-", os.environ[VISIBLE])


def count() -> int:
    """Count the driver's device files, up to the number that the environment names. torch may be able to use none."""
    if are_hidden():
        return 0
    files = list(DEVICE_FILES.glob("nvidia[0-9]*"))
    if "SLURM_JOB_ID" in os.environ:  # a job sees the files of other jobs' GPUs, but may not open them
        files = [file for file in files if os.access(file, os.R_OK | os.W_OK)]
    return min(len(files), len(os.environ[VISIBLE].split(","))) if VISIBLE in os.environ else len(files)
