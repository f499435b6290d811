"""Warns of text that looks the same and is not, because Unicode has two ways to write a letter with a mark."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from unicodedata import is_normalized

from regraft.corpus.store import SetSample

STRAY_SHARE = 0.01
"""Real corpora have a few texts in another form, which do no harm."""
MIXED = "neither NFC nor NFD throughout"

log = logging.getLogger(__name__)


def warn_of_normal_forms(samples: Sequence[SetSample]) -> None:
    """Warn for each language in which a set is not in NFC, and name the form of every set."""
    files: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for part, sides in samples:
        for language, texts in zip(part.languages, sides, strict=True):
            if form := _form_of(texts):
                files[language][form].append(part.origin)
    for language, by_form in files.items():
        if by_form.keys() != {"NFC"}:
            log.warning(
                "Unicode's normal form of the %s text is %s. Keyboards and most tokenizers give NFC, and to a model "
                "and its scores a word in another form is another word. Set data.normalize=NFC.",
                language,
                "; ".join(f"{form} in {', '.join(dict.fromkeys(names))}" for form, names in by_form.items()),
            )


def _form_of(texts: Sequence[str]) -> str | None:
    """Name the form of the texts, or return None if they are the same in both."""
    fitting = [
        form
        for form in ("NFC", "NFD")
        if sum(not is_normalized(form, text) for text in texts) <= STRAY_SHARE * len(texts)
    ]
    return None if len(fitting) == 2 else fitting[0] if fitting else MIXED
