"""The keys of all tasks by their dotted names, and the task that a config is for."""

from collections.abc import Iterator, Mapping
from dataclasses import Field, fields, is_dataclass
from typing import Any

from regraft.config.frames_schema import FramesConfig
from regraft.config.schema import Config
from regraft.config.shared_schema import RunConfig


def _walk(section: Any, prefix: str = "") -> Iterator[tuple[str, Field[Any]]]:
    for entry in fields(section):
        if is_dataclass(entry.type):
            yield from _walk(entry.type, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name, entry


KEYS_OF: dict[type[RunConfig], dict[str, Field[Any]]] = {task: dict(_walk(task)) for task in (Config, FramesConfig)}
KEYS = {key: KEYS_OF[Config].get(key, entry) for keys in KEYS_OF.values() for key, entry in keys.items()}
DEFAULTS = {key: entry.default for key, entry in KEYS.items()}


def schema_for(values: Mapping[str, Any]) -> type[RunConfig]:
    """An experiment translates, unless it names a file under a key that only another task has."""
    for schema, keys in KEYS_OF.items():
        if any(values.get(key) and keys[key].metadata["names"] for key in keys.keys() - KEYS_OF[Config]):
            return schema
    return Config


def is_of_another_task(key: str, schema: type[RunConfig]) -> bool:
    """A set's keys, such as `data.train.path`, belong to the task that has `data.train`."""
    return any(name in KEYS and name not in KEYS_OF[schema] for name in (key, ".".join(key.split(".")[:2])))


def by_dotted_key(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from by_dotted_key(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
