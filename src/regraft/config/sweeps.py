"""`a=1,2 b=x,y` as one experiment for each combination."""

import hashlib
import math
import re
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from regraft.base.errors import InputError
from regraft.config.compose import compose
from regraft.config.overrides import Flags, check_repeats
from regraft.config.shared_schema import RunConfig
from regraft.config.validate import field_of, is_text

MOST_POINTS = 500
LONGEST_VALUE, LONGEST_NAME = 40, 200


def compose_sweep(
    overrides: Sequence[str],
    flags: Flags | None = None,
    config_dir: Path | None = None,
    results: Path = Path("results"),
) -> list[RunConfig]:
    """A point's name has its swept values, so it stays the same when the sweep grows."""
    check_repeats(overrides, flags)
    by_key = {override.lstrip("+").partition("=")[0]: override for override in overrides}
    axes = {
        key: _values(key, override.partition("=")[2]) for key, override in by_key.items() if key not in (flags or ())
    }
    axes = {key: values for key, values in axes.items() if values}
    if math.prod(map(len, axes.values())) > MOST_POINTS:
        raise InputError(f"The sweep has more than {MOST_POINTS} points. Divide it; the parts still share their steps.")
    configs = []
    for values in product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        chosen = by_key | {key: f"{key}={value}" for key, value in point.items()}
        configs.append(cfg := compose(list(chosen.values()), flags, config_dir, results=results))
        named_by = ("name",) if "name" in by_key else ("experiment",)
        parts = [f"{key}={_as_name(point[key], LONGEST_VALUE)}" for key in sorted(point) if key not in named_by]
        cfg.name = _shortened("+".join([str(cfg.name), *parts]), LONGEST_NAME)
    return configs


def _values(key: str, text: str) -> list[str]:
    """Return the values of a sweep, each as an override would give it. Text that is no sweep has none."""
    if is_text(key) or not field_of(key):
        if "," not in text:
            return []
        if not re.search(r"""['"[(]""", text):  # Hydra would refuse accents, and take "Well, then" for two values
            parts = text.split(",")
            return list(dict.fromkeys(parts)) if all(part and part == part.strip() for part in parts) else []
    try:
        parsed = OverridesParser.create().parse_override(f"key={text}")
        if not parsed.is_discrete_sweep():
            return []
        values = list(dict.fromkeys(islice(parsed.sweep_string_iterator(), MOST_POINTS + 1)))
    except HydraException:
        return []
    return values


def _as_name(value: str, size: int) -> str:
    bare = value.strip("'\"")
    safe = re.sub(r"[^\w.-]+", "-", bare).strip("-")
    return _shortened(bare, size) if safe == bare else _marked(safe.encode()[9 - size :], value)


def _shortened(text: str, size: int) -> str:
    return text if len(text.encode()) <= size else _marked(text.encode()[: size - 9], text)


def _marked(part: bytes, whole: str) -> str:
    """Append a hash, so that shortened names stay unique."""
    return f"{part.decode(errors='ignore')}-{hashlib.sha256(ascii(whole).encode()).hexdigest()[:8]}"
