"""The parser of every command. It refuses a flag that is repeated, where argparse would keep only the last value."""

import argparse
from typing import Any


class Parser(argparse.ArgumentParser):
    """A flag that may be repeated says so with the action `append` or `extend`."""

    def __init__(self, prog: str, **options: Any) -> None:
        super().__init__(prog, **options)
        self.register("action", None, _StoreOnce)


class _StoreOnce(argparse.Action):
    _is_given = False

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        if flag and self._is_given and value != getattr(namespace, self.dest):
            parser.error(f"{flag} is given twice, and takes one value. Leave one out.")
        self._is_given = True
        setattr(namespace, self.dest, value)
