"""SHA-256 of the user's files, computed once for each state of a file."""

import hashlib
from pathlib import Path

from regraft.base.storage import write_text


def digest(path: Path, results: Path) -> str:
    stat = path.stat()
    # The change time catches an edit whose tool put the modification time back.
    state = ascii((str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    cached = results / ".digests" / hashlib.sha256(state.encode()).hexdigest()
    if not cached.exists():
        with path.open("rb") as file:
            write_text(cached, hashlib.file_digest(file, "sha256").hexdigest())
    return cached.read_text()
