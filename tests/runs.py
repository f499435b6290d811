"""Starts regraft as a user does."""

import json
import os
import subprocess
import sys

import psutil

AWKWARD = '[CS] it\'s, "ž" ${x} {y}'


def read_record(path):
    """One of regraft's JSON files, without its format number."""
    return {key: value for key, value in json.loads(path.read_bytes()).items() if key != "format"}


def start(module, *arguments, cwd):
    """In a process group of its own, and with the virtual environment not activated."""
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"HF_HUB_OFFLINE": "1", "PATH": os.defpath},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, code=0):
    output = process.communicate()[0]
    assert process.returncode == code, output
    assert "Traceback" not in output
    return output


def read_until(process, text):
    seen = []
    for line in process.stdout:
        seen.append(line)
        if text in line:
            return "".join(seen)
    raise AssertionError(f"{text!r} never came:\n{''.join(seen)}")


def left_behind(folder, seconds=0):
    """The processes that still work in `folder` after some time."""
    found = [own for own in psutil.process_iter(["cwd"]) if (own.info["cwd"] or "").startswith(str(folder))]
    return psutil.wait_procs(found, seconds)[1]
