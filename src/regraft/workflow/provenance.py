"""What a step ran on and with."""

import hashlib
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from regraft import PACKAGE, PIPELINE
from regraft.base.processes import cores
from regraft.base.records import Record

PACKAGES = "regraft torch transformers tokenizers sentencepiece numpy sacrebleu ctranslate2 pyarrow snakemake"
"""The packages that can change a result."""


def provenance() -> Record:
    return {"packages": _packages(), "code": _code(), "hardware": _hardware()}


@cache
def _packages() -> Record:
    versions = {"python": platform.python_version()}
    for name in PACKAGES.split():
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


@cache
def _code() -> Record:
    """The digest tells two states of the code apart where there is no commit, or there are changes since it."""
    sources = sorted(PACKAGE.rglob("*.py"))
    code: Record = {"sha256": hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()}
    if (PIPELINE / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "--no-optional-locks", "describe", "--always", "--abbrev=40", "--exclude=*", "--dirty"]
            code["revision"] = subprocess.check_output(
                command, cwd=PIPELINE, text=True, stderr=subprocess.DEVNULL
            ).strip()
    return code


def _hardware() -> Record:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return {
        "system": platform.platform(),
        "cpu": cpu[1] if cpu else platform.machine(),
        "threads": cores(),
        "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        "gpu": cuda.get_device_name() if cuda and cuda.is_initialized() else None,
    }
