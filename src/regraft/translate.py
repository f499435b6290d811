"""regraft's public Python API. All other modules are internal."""

from regraft.base.errors import InputError
from regraft.inference.translator import Translator
from regraft.realtext.translation import Translation

__all__ = ["InputError", "Translation", "Translator"]
