"""Resolves the paths that users give, and suggests a remedy for one that does not exist."""

import re
from collections import Counter
from pathlib import Path

from regraft.base.errors import InputError, suggest


def existing_file(key: str, root: str | None, given: str) -> Path:
    if not (path := from_root(root, given)).is_file():
        raise InputError(f"{key}: {path} is not a file. {nearest(path, 'Check the path.')}")
    return path


def from_root(root: str | None, path: str) -> Path:
    return (Path(root or "").expanduser() / Path(path).expanduser()).absolute()


def nearest(path: Path, otherwise: str) -> str:
    """Suggest a correction for the first part of `path` that does not exist."""
    while not path.parent.exists():
        path = path.parent
    names = {entry.name for entry in path.parent.iterdir()} if path.parent.is_dir() else set()
    # The stem of line pairs is a name that several files share.
    counts = Counter(re.sub(r"\.[^.]+(\.(gz|bz2|xz|zst|zip))?$", "", name) for name in names)
    stems = {stem for stem, count in counts.items() if count > 1}
    return suggest(path.name, sorted((names | stems) - {path.name}), otherwise)
