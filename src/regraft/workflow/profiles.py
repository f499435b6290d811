"""Snakemake's profiles as flags. It silently ignores a profile that has brackets in its path."""

from collections.abc import Sequence

import yaml

from regraft import PIPELINE


def profile_flags(names: Sequence[str], own: Sequence[str]) -> list[str]:
    """Later profiles win, and the user's `own` flags over all. A table of theirs adds to the profile's."""
    settings: dict[str, object] = {}
    flags, rest = [], list(own)
    for name in names:
        settings |= yaml.safe_load((PIPELINE / "profiles" / name / "config.yaml").read_bytes())
    for name, value in settings.items():
        flag, values = f"--{name}", [] if value is True else _values(value)
        if isinstance(value, dict) and flag in rest:
            rest[rest.index(flag) + 1 : rest.index(flag) + 1] = values
        else:
            flags += [flag, *values]
    return [*flags, "--workflow-profile", "none", *rest]


def _values(value: object) -> list[str]:
    """`KEY=VALUE` for a table, and `RULE:KEY=VALUE` for a table of tables."""
    if not isinstance(value, dict):
        return [str(value)]
    return [
        f"{key}{':' if isinstance(inner, dict) else '='}{text}"
        for key, inner in value.items()
        for text in _values(inner)
    ]
