"""Spells a language's code as each format wants it. A label that names no language comes back as it is."""

from langcodes import Language

from regraft.base.languages import EXACT, MODIFIERS, code_of, fit, language_of, likely_script, usual_script

OWN_LETTERS = {"tl": "tl", "tgl": "tl", "tw": "tw", "twi": "tw", "no": "no", "nor": "no", "kmr": "kmr", "fat": "fat"}
"""Unicode's CLDR reads each of these as another language, but catalogues and their tools tell the two apart."""
GETTEXT_CHINESE = {"Hans": "CN", "Hant": "TW"}
"""gettext names the script of Chinese by a region."""
REGISTERS = ("@formal", "@informal")
"""Weblate counts each as a language of its own."""


def bcp47_code(label: str) -> str:
    """Return a code such as `de` or `sr-Latn`, for XLIFF and the web."""
    language = _as_spelt(label)
    return language.to_tag() if language else label


def arb_code(label: str) -> str:
    """Return a code such as `de` or `sr_Latn`, for Flutter, whose locales have no variants."""
    language = _as_spelt(label)
    return "_".join(filter(None, (language.language, language.script, language.territory))) if language else label


def gettext_code(label: str) -> str:
    """Return a code such as `de`, `zh_TW` or `sr@latin`. A modifier that the label has stays."""
    if not (language := _as_spelt(label)):
        return label
    region, script = language.territory, language.script
    if language.language == "zh":
        region = region or GETTEXT_CHINESE.get(str(script))
    locale = f"{language.language}_{region}" if region else str(language.language)
    if script == likely_script(Language.make(language.language, territory=region)):
        script = None
    subtags = "-".join(filter(None, (script, *(language.variants or ()))))
    modifier = label.partition("@")[2] or next((name for name in MODIFIERS if MODIFIERS[name] == subtags), subtags)
    return f"{locale}@{modifier}" if modifier else locale


def weblate_code(label: str) -> str:
    """Return the code under which Weblate looks for a language among those of a LibreTranslate server.

    Weblate drops subtags from its own code until the server lists the rest. So `es` is found for all Spanish, but `zh`
    would be taken for Traditional Chinese too, and `pt` for European Portuguese.
    """
    if not (language := _as_spelt(label)):
        return label
    if language.language == "no":
        return "nb"
    script = likely_script(language) if language.language == "zh" else language.script
    short = Language.make(language.language, script=script, variants=language.variants)
    if short.maximize() != language.maximize() or language.to_tag() == "pt-BR":
        short = short.update_dict({"territory": language.territory})
    if language.variants:
        return gettext_code(short.to_tag())
    return short.to_tag() + next((register for register in REGISTERS if label.endswith(register)), "")


def hub_code(label: str) -> str | None:
    """Return the two or three letters that the Hugging Face hub takes for a language, or None if it has none."""
    language = _as_spelt(label)
    return language.language if language and str(language.language).isalpha() else None


def are_one_target(first: str, second: str) -> bool:
    """Tell whether translators keep one catalogue for both, as for `es` and `es-ES`, and not for `pt` and `pt-BR`."""
    same_register = all(first.endswith(register) == second.endswith(register) for register in REGISTERS)
    return weblate_code(first) == weblate_code(second) or (fit(first, second) == EXACT and same_register)


def _as_spelt(label: str) -> Language | None:
    """Read a language with its shortest letters, and without a script that goes without saying."""
    code, known = code_of(label), language_of(label)
    if not code or not known or not known.language:
        return None
    written = Language.get(code, normalize=False)
    letters = str(written.language)
    if letters in OWN_LETTERS:
        language = known.update_dict({"language": OWN_LETTERS[letters]})
    elif len(letters) == 3 and len(str(language_of(letters))) != 2:  # Dari stays `prs`, and does not become `fa-AF`
        language = written
    else:
        language = known  # `deu` becomes `de`, and `arb` becomes `ar`
    # NLLB's codes always have a script, so theirs tells something only where it is not the usual one.
    is_implied = len(letters) == 3 and language.language != "zh" and not language.territory
    if is_implied and likely_script(known) == usual_script(known):
        return language.update_dict({"script": None})
    return language.simplify_script()
