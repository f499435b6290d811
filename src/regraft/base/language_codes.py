"""Spells a language's code as each format wants it. A label that names no language comes back as it is."""

from regraft.base.languages import language_of


def bcp47_code(label: str) -> str:
    """Return a code such as `de` or `sr-Latn`, for XLIFF and the web."""
    language = language_of(label)
    return language.simplify_script().to_tag() if language else label


def arb_code(label: str) -> str:
    """Return a code such as `de` or `sr_Latn`, for Flutter."""
    return bcp47_code(label).replace("-", "_")


def gettext_code(label: str) -> str:
    """Return a code such as `de`, `pt_BR` or `sr@latin`."""
    return bcp47_code(label).replace("-", "_")


def hub_code(label: str) -> str | None:
    """Return the two or three letters that the Hugging Face hub takes for a language, or None if it has none."""
    language = language_of(label)
    return language.language if language else None
