"""regraft's public Python API. All other modules are internal."""

from regraft.base.errors import InputError
from regraft.inference.translator import Translator

__all__ = ["InputError", "Translator"]
