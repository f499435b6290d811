"""The one notion of equal text: texts that differ only in case, spacing or Unicode's normal form are the same."""

from unicodedata import normalize


def fold(text: str) -> str:
    """Return what equal texts have in common. Stored fingerprints are made of this, so it must never change."""
    return without_case_and_spacing(normalize("NFC", text))


def without_case_and_spacing(text: str) -> str:
    return "".join(text.casefold().split())
