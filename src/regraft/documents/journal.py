"""Saves each translation as soon as it is done, so that an interrupted command goes on where it was."""

import hashlib
import json
import logging
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from regraft.base.errors import InputError
from regraft.realtext.translation import Request, Translate, Translation

FORMAT = 1
SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS translations (settings, source, translation, PRIMARY KEY (settings, source));
    PRAGMA user_version = {FORMAT};
"""

log = logging.getLogger(__name__)


class Journal:
    """Asks `translate` only for the texts that are not saved yet under the same `settings`.

    Where the file cannot be used, as on a full disk, it warns, and the translation goes on without it.
    """

    def __init__(self, path: Path, settings: str, translate: Translate) -> None:
        self._path, self._settings, self._translate = path, _digest(settings), translate
        self._database: sqlite3.Connection | None = None
        with self._giving_up_on_errors():
            path.touch(mode=0o600)  # it holds the user's text
            self._database = sqlite3.connect(path)
            if self._database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"{path} is from a later regraft. Upgrade regraft, or delete the file.")
            self._database.executescript(SCHEMA)

    def __len__(self) -> int:
        row = self._first_row("SELECT count(*) FROM translations WHERE settings = ?", self._settings)
        return row[0] if row else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        """Delete the file, unless the block was cut short after some work. A reader such as `head` wants no more."""
        if error and not isinstance(error, BrokenPipeError) and self._first_row("SELECT 1 FROM translations"):
            error.add_note("The same command goes on where it was.")
        else:
            with suppress(OSError):
                self._path.unlink()
        if self._database:
            self._database.close()

    def translate(self, texts: Sequence[str | Request]) -> list[Translation]:
        known = {text: saved for text in texts if (saved := self._saved(text))}
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            known |= zip(missing, self._translate(missing), strict=True)
            rows = [(self._settings, _key(text), json.dumps(known[text])) for text in missing]
            if self._database:
                with self._giving_up_on_errors(), self._database:
                    self._database.executemany("INSERT OR REPLACE INTO translations VALUES (?, ?, ?)", rows)
        return [known[text] for text in texts]

    def _saved(self, source: str | Request) -> Translation | None:
        query = "SELECT translation FROM translations WHERE settings = ? AND source = ?"
        if not (row := self._first_row(query, self._settings, _key(source))):
            return None
        saved = Translation(*json.loads(row[0]))
        return saved._replace(problems=tuple(saved.problems))

    def _first_row(self, query: str, *values: bytes) -> Any:
        with self._giving_up_on_errors():
            return self._database and self._database.execute(query, values).fetchone()
        return None

    @contextmanager
    def _giving_up_on_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._database = None
            log.warning("The work cannot be saved in %s (%s), so an interruption would lose it.", self._path, error)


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


def _key(source: str | Request) -> bytes:
    return _digest(source if isinstance(source, str) else repr((source.text, sorted(source.syntax), source.context)))


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
