"""Saves each translation as soon as it is done, so that an interrupted command goes on where it was."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from regraft.base.errors import InputError
from regraft.documents.filling import Translate
from regraft.realtext.translation import Translation

FORMAT = 1
SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS translations (settings, source, translation, PRIMARY KEY (settings, source));
    PRAGMA user_version = {FORMAT};
"""


class Journal:
    """Asks `translate` only for the texts that are not saved yet under the same `settings`."""

    def __init__(self, database: sqlite3.Connection, settings: str, translate: Translate) -> None:
        self._database, self._settings, self._translate = database, _digest(settings), translate

    def __len__(self) -> int:
        query = "SELECT count(*) FROM translations WHERE settings = ?"
        return int(self._database.execute(query, [self._settings]).fetchone()[0])

    def translate(self, texts: list[str]) -> list[Translation]:
        known = {text: saved for text in texts if (saved := self._saved(text))}
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            known |= zip(missing, self._translate(missing), strict=True)
            rows = [(self._settings, _digest(text), json.dumps(known[text])) for text in missing]
            with self._database:
                self._database.executemany("INSERT OR REPLACE INTO translations VALUES (?, ?, ?)", rows)
        return [known[text] for text in texts]

    def _saved(self, source: str) -> Translation | None:
        query = "SELECT translation FROM translations WHERE settings = ? AND source = ?"
        if not (row := self._database.execute(query, [self._settings, _digest(source)]).fetchone()):
            return None
        text, confidence, problems = json.loads(row[0])
        return Translation(text, confidence, tuple(problems))


@contextmanager
def open_journal(path: Path, settings: str, translate: Translate) -> Iterator[Journal]:
    """Yield the journal at `path`. It is deleted afterwards, unless the block is cut short after some work."""
    path.touch(mode=0o600)  # it holds the user's text
    try:
        with closing(sqlite3.connect(path)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"{path} is from a later regraft. Upgrade regraft, or delete the file.")
            database.executescript(SCHEMA)
            try:
                yield Journal(database, settings, translate)
            except BaseException as error:
                is_empty = not database.execute("SELECT 1 FROM translations").fetchone()
                if is_empty or isinstance(error, BrokenPipeError):  # a reader such as `head` wants no more
                    path.unlink(missing_ok=True)
                else:
                    error.add_note("The same command goes on where it was.")
                raise
    except sqlite3.Error as error:
        raise InputError(f"The work cannot be saved in {path} ({error}). Free some space, or delete it.") from None
    path.unlink(missing_ok=True)


def journal_path(source: Path | None, output: Path | None) -> Path | None:
    """Return a hidden file beside the output, or else one in the user's cache. A stream to a stream has none."""
    if output and (output.is_file() or not output.exists()):
        output = output.resolve()
        return output.with_name(f".{output.name[:50]}.{_digest(output.name).hex()[:8]}.regraft")
    if not source or not source.is_file():
        return None
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "regraft")
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError:  # a container often has no home to write to
        return None
    return cache / _digest(str(source.resolve())).hex() if os.access(cache, os.W_OK) else None


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
