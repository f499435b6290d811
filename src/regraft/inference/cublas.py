"""Gives CTranslate2 a cuBLAS on a GPU. Its wheel asks for that of CUDA 12 by name, and does not bring one."""

import ctypes
import struct
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

WANTED, OF_CUDA_13 = "libcublas.so.12", "libcublas.so.13"
"""The few functions that CTranslate2 calls are the same in both."""


def load_cublas() -> None:
    """Load that of CUDA 12, or else let the one that torch has loaded stand in. Raise a ValueError without either."""
    from_pip = [path for folder in sys.path if (path := Path(folder, "nvidia", "cublas", "lib", WANTED)).exists()]
    with suppress(OSError):
        ctypes.CDLL(str(from_pip[0]) if from_pip else WANTED)
        return
    try:
        load_alias(WANTED, OF_CUDA_13)
    except OSError:
        raise ValueError(f"on a GPU it needs {WANTED}: pip install nvidia-cublas-cu12") from None


def load_alias(name: str, library: str) -> None:
    """From now on, whoever in this process opens the shared library `name` gets the functions of `library`.

    A symbolic link would have to be on the search path, which is fixed when a process starts. But the loader first
    looks among the loaded libraries, and searches a library's dependencies for a function that it lacks.
    """
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(_empty_library(name, depends_on=library))
        ctypes.CDLL(file.name)


def _empty_library(name: str, depends_on: str) -> bytes:
    """Return a 64-bit ELF library without code, as `cc -shared -Wl,-soname,NAME -l:DEPENDS_ON` would make it."""
    header_size, segment_size, symbol_size, entry_size = 64, 56, 24, 16
    dynamic_at = header_size + 3 * segment_size
    symbols_at = dynamic_at + 5 * entry_size
    strings_at = symbols_at + symbol_size
    strings = f"\0{name}\0{depends_on}\0".encode()

    with Path(sys.executable).open("rb") as python:
        identity, machine = struct.unpack("=16s2xH", python.read(20))
    shared_object, load, dynamic, stack, read_write = 3, 1, 2, 0x6474E551, 6
    header = struct.pack(
        "=16sHHIQQQIHHH6x", identity, shared_object, machine, 1, 0, header_size, 0, 0, header_size, segment_size, 3
    )
    extents = {load: (0, strings_at + len(strings)), dynamic: (dynamic_at, 5 * entry_size), stack: (0, 0)}
    segments = [
        struct.pack("=II6Q", kind, read_write, start, start, start, size, size, 2**16 if kind == load else 8)
        for kind, (start, size) in extents.items()
    ]
    soname, needed, string_table, symbol_table, end = 14, 1, 5, 6, 0
    entries = soname, 1, needed, len(name) + 2, string_table, strings_at, symbol_table, symbols_at, end, 0
    return b"".join([header, *segments, struct.pack("=10Q", *entries), bytes(symbol_size), strings])
