"""Writes a config as the arguments of `regraft run`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from regraft.config.keys import DEFAULTS


def as_overrides(settings: Mapping[str, Any]) -> Iterator[str]:
    """Yield `KEY=VALUE` for each value that is not the default. They need no file of the user's configs."""
    return (f"{key}={_written(value)}" for key, value in settings.items() if value != DEFAULTS.get(key))


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_written, value))}]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    is_plain = re.fullmatch(r"[\w/.-]+", value, re.ASCII) and value != "null"
    return value if is_plain else QuotedString(value, Quote.double).with_quotes()
