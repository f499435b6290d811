"""The `regraft` command."""

from regraft.cli.main import main

__all__ = ["main"]
