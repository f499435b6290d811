"""Calls a step's function with a job's settings and folders."""

import gc
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args, get_type_hints

from regraft.base.records import Record
from regraft.workflow.launch import Job
from regraft.workflow.provenance import provenance


def call(function_name: str, job: Job, results: Path, out: Path) -> Record:
    """Return the step's statistics, with what it ran on.

    Settings and inputs go to the parameters of their names, and inputs without one to the dict `more`. The function
    gets `files`, `folder`, `results` and `config` if it has such parameters.
    """
    function = _imported(function_name)
    hints = get_type_hints(function)
    arguments = {name: _typed(value, hints[name]) for name, value in job.settings.items()}
    inputs = {role: results / folder for role, folder in job.inputs.items()}
    on_request = {
        "more": {role: folder for role, folder in inputs.items() if role not in hints},
        "files": {role: Path(file["path"]) for role, file in job.files.items()},
        "folder": results / job.folder,
        "results": results,
        "config": job.config,
    }
    arguments |= {name: value for name, value in (inputs | on_request).items() if name in hints}
    stats = function(**arguments, out=out)
    digests = {role: {"file": Path(file["path"]).name, "sha256": file["sha256"]} for role, file in job.files.items()}
    return {**stats, "provenance": provenance() | {"inputs": digests}}


@cache
def _imported(function_name: str) -> Callable[..., Mapping[str, Any]]:
    """Import without the garbage collector, whose search among torch's objects would add a second to every step."""
    gc.disable()
    try:
        function: Callable[..., Mapping[str, Any]] = resolve_name(function_name)
    finally:
        gc.freeze()
        gc.enable()
    return function


def _typed(value: Any, hint: Any) -> Any:
    """Turn a section of the config, or each in a list of them, into its dataclass. Any other value stays."""
    types = [hint]
    for nested in types:
        types += get_args(nested)
    section: Any = next(filter(is_dataclass, types), None)
    if not section or value is None:
        return value
    return [section(**item) for item in value] if isinstance(value, list) else section(**value)
