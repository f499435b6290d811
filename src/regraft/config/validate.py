"""Checks plain values against the schema, and says what is wrong in the user's terms."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, fields, is_dataclass
from functools import reduce
from importlib.util import find_spec
from typing import Any, TypeVar, get_args

from regraft.base.errors import InputError, suggest
from regraft.config.data_schema import COLUMN, MONOLINGUAL, NAMED, SET_KEY, SET_NAME, SPLITS, SetConfig, keys_for
from regraft.config.fields import Auto
from regraft.config.keys import DEFAULTS, KEYS, is_of_another_task
from regraft.config.pins import PIN
from regraft.config.schema import Config
from regraft.config.shared_schema import RunConfig
from regraft.config.translation_checks import check_translation

Schema = TypeVar("Schema", bound=RunConfig)

TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list[str]: "a list",
    dict[str, list[str]]: "a value or a list for each column",
    dict[str, Any]: "a section with keys under it",
    dict[str, SetConfig]: "a path or keys for each name",
}
OWN_CLEANING = re.compile(r"data\.(?:train|(?:source_)?monolingual|corpora\.[^.]+)\.(clean\.(?!max_dropped$).+)")
"""A rule of `clean` for one corpus. `max_dropped` is no rule, but a limit for the whole run."""


def validate(schema: type[Schema], values: Mapping[str, Any], origin: Callable[[str], str], needs_data: bool) -> Schema:
    """Build the config from values by dotted key. `origin` gives the start of a message about a key."""
    tree: dict[str, Any] = {}
    for key, value in values.items():
        try:
            checked = _check(key, value)
        except InputError as error:
            raise InputError(f"{origin(key)}{error}") from None
        if is_of_another_task(key, schema):
            if checked in (None, DEFAULTS.get(key)):
                continue
            raise InputError(f"{origin(key)}{key} has no effect on {schema.task}. Unset it; see {schema.manual}.")
        # A null must be kept where it overrules something: a default, or for one corpus a rule of `clean`.
        if checked is not None or DEFAULTS.get(key) is not None or OWN_CLEANING.fullmatch(key):
            *sections, name = _path(key)
            reduce(lambda branch, section: branch.setdefault(section, {}), sections, tree)[name] = checked
    data = tree.setdefault("data", {})
    data |= {split: SetConfig(**data[split]) for split in SPLITS + MONOLINGUAL if split in data}
    data |= {kind: {name: SetConfig(**keys) for name, keys in data[kind].items()} for kind in NAMED if kind in data}
    if values.get("parent.experiment") or values.get("network.layers"):
        tree.setdefault("parent", {}).setdefault("model", None)
    config: Schema = _build(schema, tree)

    if config.train.tensorboard and not find_spec("tensorboard"):
        raise InputError("train.tensorboard=true needs a package. Run: pip install tensorboard")
    if isinstance(config, Config):
        check_translation(config, needs_data)
    return config


def field_of(key: str) -> Field[Any] | None:
    """Return a key's field. A data set's key has the field of its path, and `where.COLUMN` that of `where`."""
    key = "".join(key.partition(".where.")[:2]).removesuffix(".")
    if match := OWN_CLEANING.fullmatch(key):
        return KEYS.get(match[1])
    if match := SET_KEY.fullmatch(key):
        return keys_for(match["set"]).get(match["key"] or "path")
    return KEYS.get(key)


def types_of(field: Field[Any]) -> tuple[Any, ...]:
    types = get_args(field.type) or (field.type,)
    return tuple(str if kind is SetConfig else kind for kind in types)


def is_text(key: str) -> bool:
    field = field_of(key)
    return is_list(key) or (field is not None and str in types_of(field))


def is_list(key: str) -> bool:
    field = field_of(key)
    return field is not None and (".where." in key or list[str] in types_of(field))


def unknown_key(key: str, also: Iterable[str] = ()) -> str:
    owner = match["set"] if (match := SET_KEY.fullmatch(key)) else "data.train"
    set_keys = [f"{owner}.{name}" for name in keys_for(owner)]
    if match:
        set_keys += filter(OWN_CLEANING.fullmatch, (f"{owner}.{name}" for name in KEYS))
    known = (
        set_keys if match else [*KEYS, *also, *(name for name in set_keys if name.replace(".train.", ".") not in KEYS)]
    )
    same_name = [name for name in known if "." in name and name.rpartition(".")[2] == key.rpartition(".")[2]]
    hint = suggest(key, known, "docs/config.md lists the keys.")
    return f"{key} is not a config key. " + (f"Did you mean {' or '.join(same_name)}?" if same_name else hint)


def _path(key: str) -> list[str]:
    """Return the place of a value in the config. A column's name may hold dots."""
    start, where, column = key.partition(".where.")
    if where:
        return [*start.split("."), "where", column]
    match = SET_KEY.fullmatch(key)
    return key.split(".") + (["path"] if match and not match["key"] else [])


def _check(key: str, value: Any) -> Any:
    if not (field := field_of(key)):
        is_section = any(known.startswith(f"{key}.") for known in KEYS)
        raise InputError(f"{key} must have keys under it. Add some, or remove it." if is_section else unknown_key(key))
    if (match := SET_KEY.fullmatch(key)) and match["name"] and not SET_NAME.fullmatch(match["name"]):
        raise InputError(f"{match['set']}: a name has up to 50 letters, digits, - and _. Rename it.")
    types = types_of(field)
    if value == "auto" and Auto in types:
        return value
    if value is not None and is_list(key):
        items = value if isinstance(value, list) else [value]
        if not all(type(item) in (str, int) for item in items):
            raise InputError(f"{key} must be text or a list of texts, not {value!r}. Put each in quotes.")
        texts = [str(item) for item in items]
        if key == "pins" and not all(map(PIN.fullmatch, texts)):
            raise InputError(f"{key} must be a list of NAME = VALUE, not {value!r}.")
        return _if_allowed(key, field, texts)
    if value is not None and key.removeprefix("data.") in NAMED:
        raise InputError(f"{key} must give each set under a name of your choice, as in {key}.news=PATH.")
    if key == "vocab.extra_tokens" and isinstance(value, list):
        if not all(isinstance(token, str) and token.split() == [token] for token in value):
            raise InputError(f"{key} must list tokens without white space, each in quotes.")
        value = " ".join(value)
    if type(value) is int and field.metadata["allowed"] is COLUMN:
        value = str(value)
    # 3, 3.0 and 3e0 are one setting, and must give one key.
    if type(value) is float and int in types and value.is_integer():
        value = int(value)
    elif type(value) is int and int not in types and float in types:
        value = float(value)
    if type(value) not in types:
        if str in types and isinstance(value, int | float):
            raise InputError(f"{key} must be text, but YAML reads it as {value}. Put the value in quotes.")
        wanted = TYPE_NAMES[float if float in types else types[0]] + (" or auto" if Auto in types else "")
        raise InputError(f"{key} must be {wanted}, not {'null' if value is None else repr(value)}.")
    return _if_allowed(key, field, value)


def _if_allowed(key: str, field: Field[Any], value: Any) -> Any:
    allowed = field.metadata["allowed"]
    if allowed and value is not None and not allowed.test(value):
        hint = suggest(str(value), allowed.choices, "")
        raise InputError(f"{key} must be {allowed.words}, not {value!r}. {hint}".strip())
    return value


def _build(section: Any, tree: Mapping[str, Any]) -> Any:
    parts = [entry for entry in fields(section) if is_dataclass(entry.type)]
    return section(**{**tree, **{entry.name: _build(entry.type, tree.get(entry.name, {})) for entry in parts}})
