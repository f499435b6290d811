"""Chooses the command. Each has a module of its own, imported only when it runs, so that `run` starts without torch."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from regraft.base.errors import InputError, in_plain_words
from regraft.cli.outputs import checked_stdout
from regraft.cli.parser import Parser

COMMANDS = (
    "run",
    "list",
    "compare",
    "free",
    "preview",
    "align",
    "score",
    "evaluate",
    "analyze",
    "translate",
    "serve",
    "publish",
    "update-vocab",
    "doctor",
)
OTHER_SYSTEMS = {"darwin": "macOS. Use a Linux container or machine", "win32": "Windows. Use it inside WSL 2"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("regraft", description="Move a translation model to a new language or domain.")
    parser.add_argument("--version", action="version", version=version("regraft"))
    parser.add_argument("command", choices=COMMANDS, help="run trains a child; COMMAND --help says more of each")
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = ""
    try:
        with checked_stdout():
            command = parser.parse_args(arguments[:1]).command
            if not sys.platform.startswith("linux"):  # before a command's module imports what only Linux has
                raise InputError(f"regraft needs Linux, and this is {OTHER_SYSTEMS.get(sys.platform, sys.platform)}.")
            status: int = import_module(f"regraft.cli.{command.replace('-', '_')}").main(arguments[1:])
        return status
    except BrokenPipeError:  # the reader has had enough, as `head` does
        return 141
    except (InputError, OSError) as error:
        print(f"regraft: error: {in_plain_words(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        advice = ["The same command goes on from the last checkpoint."] if command == "run" else []
        print("\nregraft: interrupted.", *getattr(interrupt, "__notes__", advice), file=sys.stderr)
        return 130
