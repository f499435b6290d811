"""Reads one `KEY=VALUE` or `~KEY` from a command line."""

import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from regraft.base.errors import InputError
from regraft.config.data_schema import SET_KEY
from regraft.config.set_flags import FURTHER_SETS
from regraft.config.validate import field_of, is_list, is_text, unknown_key

Flags = Mapping[str, str | list[str]]
"""Values by dotted key that are taken as they are. `data.train`, `data.dev` and `data.test` may have several paths."""
DELETED = object()
"""The value of `~KEY`, which gives the key its default, whatever the files set."""


def parse_override(override: str, groups: Sequence[str]) -> tuple[str, Any]:
    key, equals, text = override.lstrip("+~").partition("=")
    deletes = override.startswith("~")
    if not equals and not deletes:
        raise InputError(f"{override}: an override is KEY=VALUE, as in train.epochs=3.")
    if not field_of(key) and key not in groups:
        raise InputError(unknown_key(key, also=groups))
    if deletes:
        return key, DELETED
    # Hydra's grammar refuses brackets and accents, and reads a name such as 1e3 as a number.
    if key in groups or (is_text(key) and text != "null" and not re.search(r"""^\[?['"]|,.|.,""", text)):
        return key, [text[1:-1]] if is_list(key) and re.fullmatch(r"\[.+]", text) else text
    quoting = f"Put quotes inside the argument to keep text whole: \"{key}='...'\"." if is_text(key) else ""
    try:
        parsed = OverridesParser.create().parse_override(f"{key}={text}")
    except HydraException:
        raise InputError(f"{override}: cannot read this value. {quoting or 'See docs/config.md.'}") from None
    if parsed.is_sweep_override():
        raise InputError(f"{override}: give one value, or for `regraft run` a sweep such as 1,2. {quoting}".strip())
    return key, parsed.value()


def check_repeats(overrides: Sequence[str], flags: Flags | None = None) -> None:
    """Refuse a command line that gives one data set two paths. Of any other key's values, say which one counts.

    As in Hydra, that is the last, so that a script can append to its own overrides. Flags come after them all.
    """
    from_flags = [f"{key}={value if isinstance(value, str) else value[0]}" for key, value in (flags or {}).items()]
    by_key: dict[str, str] = {}
    for override in (*(override.lstrip("+") for override in overrides), *from_flags):
        key = override.lstrip("~").partition("=")[0].removesuffix(".path")
        earlier, by_key[key] = by_key.get(key, override), override
        if earlier == override:
            continue
        if (match := SET_KEY.fullmatch(key)) and not match["key"]:
            both = f", or give both after --{key.removeprefix('data.')} of regraft run" if key in FURTHER_SETS else ""
            raise InputError(f"{key} is given twice: {earlier} and {override}. Leave one out{both}.")
        say_once(f"{key} is given twice: {override} takes the place of {earlier}.")


@cache
def say_once(message: str) -> None:
    """The points of a sweep would each say the same."""
    print(f"regraft: {message}", file=sys.stderr)


def as_text(value: Any) -> Any:
    """Escape every `${` in a value, which OmegaConf would take for an interpolation."""
    if isinstance(value, list):
        return [as_text(item) for item in value]
    if isinstance(value, dict):
        return {key: as_text(item) for key, item in value.items()}
    return re.sub(r"(?<!\\)(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
