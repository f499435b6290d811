"""Lists the paths that a config names, from the marks on its keys, before any of them needs to exist."""

import os
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path

from regraft.config.datasets import sets_of
from regraft.config.schema import Config
from regraft.config.shared_schema import RunConfig
from regraft.workflow.plan import TASKS


def named_paths(cfg: RunConfig, is_wanted: Callable[[str], bool]) -> Iterator[str]:
    """Yield the wanted ones. A set's path is the stem of two files, where one of those is wanted."""
    path_in = TASKS[type(cfg)].path_in
    languages = {data.path: data.languages for data in sets_of(cfg.data)} if isinstance(cfg, Config) else {}
    for names, value in _marked_values(cfg):
        path = os.path.normpath(value if names == "model" else Path(cfg.data.root or "", path_in(value)))
        sides = [side for language in languages.get(value, ()) if is_wanted(side := f"{path}.{language}")]
        yield from sides or filter(is_wanted, [path])


def _marked_values(section: object) -> Iterator[tuple[str, str]]:
    if isinstance(section, dict):
        for named_set in section.values():
            yield from _marked_values(named_set)
    for entry in fields(section) if is_dataclass(section) else ():
        value = getattr(section, entry.name)
        if value and (names := entry.metadata.get("names")):
            yield from ((names, each) for each in (value if isinstance(value, list) else [value]))
        else:
            yield from _marked_values(value)
