"""The values that a step chooses for config keys that the user left unset, each with its reason."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict, TypeVar

Value = TypeVar("Value")
Section = TypeVar("Section")

log = logging.getLogger(__name__)


class Choice(TypedDict):
    value: Any
    reason: str


class Choices(dict[str, Choice]):
    """By dotted key. A step returns them under `choices`, and the report writes them into the published config."""

    def __init__(self, are_printed: bool = True) -> None:
        super().__init__()
        self.are_printed = are_printed

    def make(self, key: str, value: Value, reason: str) -> Value:
        self[key] = {"value": value, "reason": reason}
        if self.are_printed:
            log.info("chose %s", describe_choice(key, self[key]))
        return value

    def fill(self, section: Section, key: str, value: object, reason: str) -> Section:
        """Return a section of the config with this value, unless the user has set the key."""
        name = key.rpartition(".")[2]
        if getattr(section, name) is not None:
            return section
        return replace(section, **{name: self.make(key, value, reason)})  # type: ignore[type-var]


def describe_choice(key: str, choice: Choice) -> str:
    value = choice["value"]
    shown = value if isinstance(value, str) and value.isalnum() else json.dumps(value, ensure_ascii=False)
    return f"{key}={shown}: {choice['reason']}"


def agreed(of_steps: Iterable[Mapping[str, Choice]]) -> dict[str, Choice]:
    """Join the choices of some steps. A key for which two trainings chose differently has no one value."""
    by_key: dict[str, list[Choice]] = {}
    for choices in of_steps:
        for key, choice in choices.items():
            by_key.setdefault(key, []).append(choice)
    return {key: made[-1] for key, made in by_key.items() if all(each["value"] == made[0]["value"] for each in made)}
