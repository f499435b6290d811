"""Holds plain values against the schema, and says what is wrong in the user's terms."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_args

from regraft.errors import InputError, suggest
from regraft.schema import KEYS, Config, VocabConfig

TYPE_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def validate(values: Mapping[str, Any], origin: Callable[[str], str]) -> Config:
    """Build the config from values by dotted key. `origin` gives the start of a message about a key."""
    checked = {}
    for key, value in values.items():
        try:
            checked[key] = _check(key, value)
        except InputError as error:
            raise InputError(f"{origin(key)}{error}") from None
    config: Config = _build(Config, checked)

    data, fetch = config.data, config.fetch
    if not data.train and not (fetch.package and fetch.sha256 and fetch.member):
        raise InputError("There are no training pairs. Name them with --train PATH, or choose an experiment=NAME.")
    if not data.source_lang or not data.target_lang:
        raise InputError("Name both languages, as in data.source_lang=en data.target_lang=cs.")
    if data.source_lang == data.target_lang:
        raise InputError(
            f"data.source_lang and data.target_lang are both {data.source_lang}. "
            "The sides need different names, such as src and tgt."
        )
    _check_parent(config)
    _check_vocab(config.vocab)
    return config


def _check_parent(config: Config) -> None:
    parent, network = config.parent, config.network
    if not (parent.model or parent.experiment or network.layers):
        raise InputError("There is no parent. Name one with --parent MODEL, or choose parent=scratch_tiny.")
    if not network.layers:
        return
    if parent.model or parent.experiment:
        raise InputError("A new network has no parent.model or parent.experiment. Choose one kind of parent.")
    if network.width % network.heads or network.width % 2:
        raise InputError(f"network.width={network.width} must be even, and a multiple of network.heads.")
    if config.vocab.mode != "replace" or config.vocab.side != "both":
        raise InputError("A new network has no vocabulary to keep. Use vocab.mode=replace and vocab.side=both.")


def _check_vocab(vocab: VocabConfig) -> None:
    for key, side in {"file": vocab.side, "source_file": "source", "target_file": "target"}.items():
        if getattr(vocab, key) and (vocab.mode in ("keep", "trim") or vocab.side not in ("both", side)):
            raise InputError(f"vocab.{key} is not read where that side is kept or trimmed. Use replace or merge.")
    extra = len(vocab.extra_tokens.split())
    if vocab.mode in ("replace", "merge") and vocab.size < 280 + 2 * extra:
        raise InputError(f"vocab.size={vocab.size} leaves no room beside {extra} extra tokens. Raise it.")


def types_of(key: str) -> tuple[Any, ...]:
    return get_args(KEYS[key].type) or (KEYS[key].type,)


def is_text(key: str) -> bool:
    return str in types_of(key)


def unknown_key(key: str, also: Iterable[str] = ()) -> str:
    same_name = [known for known in KEYS if known.rpartition(".")[2] == key.rpartition(".")[2]]
    hint = suggest(key, [*KEYS, *also], "docs/config.md lists the keys.")
    return f"{key} is not a config key. " + (f"Did you mean {' or '.join(same_name)}?" if same_name else hint)


def _check(key: str, value: Any) -> Any:
    if key not in KEYS:
        is_section = any(known.startswith(f"{key}.") for known in KEYS)
        raise InputError(f"{key} must have keys under it. Add some, or remove it." if is_section else unknown_key(key))
    types = types_of(key)
    if key == "vocab.extra_tokens" and isinstance(value, list):
        if not all(isinstance(token, str) and token.split() == [token] for token in value):
            raise InputError(f"{key} must list tokens without white space, each in quotes.")
        value = " ".join(value)
    # 3, 3.0 and 3e0 are one setting, and must give one key.
    if type(value) is float and int in types and value.is_integer():
        value = int(value)
    elif type(value) is int and int not in types and float in types:
        value = float(value)
    if type(value) not in types:
        if str in types and isinstance(value, int | float):
            raise InputError(f"{key} must be text, but YAML reads it as {value}. Put the value in quotes.")
        wanted = TYPE_NAMES[float if float in types else types[0]]
        raise InputError(f"{key} must be {wanted}, not {'null' if value is None else repr(value)}.")
    allowed = KEYS[key].metadata["allowed"]
    if allowed and value is not None and not allowed.test(value):
        hint = suggest(str(value), allowed.choices, "")
        raise InputError(f"{key} must be {allowed.words}, not {value!r}. {hint}".strip())
    return value


def _build(section: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    arguments = {}
    for entry in fields(section):
        key = prefix + entry.name
        if is_dataclass(entry.type):
            arguments[entry.name] = _build(entry.type, values, f"{key}.")
        elif key in values:
            arguments[entry.name] = values[key]
        elif not hasattr(section, entry.name):
            raise InputError(f"{key} is not set. Set it, or start your {prefix[:-1]}/ file with `defaults: [base]`.")
    return section(**arguments)
