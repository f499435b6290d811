"""Which plural forms a language has, by CLDR."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from babel import Locale

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
COUNTS = (*range(1, 200), 0)


@cache
def _cldr_locale(label: str) -> "Locale | None":
    """Return the locale whose plural rules CLDR has: that of the region, the language, or its macrolanguage."""
    from babel import Locale, localedata  # these are slow to load, and most catalogues state their own rule
    from babel.messages.plurals import PLURALS
    from langcodes.data_dicts import MACROLANGUAGES

    from regraft.base.languages import language_of

    if not (language := language_of(label)):
        return None
    letters = str(language.language)
    codes = [f"{letters}_{language.territory}", letters, MACROLANGUAGES.get(letters, letters)]
    locales = (Locale.parse(code) for code in codes if localedata.exists(code) and code != "und")
    # A locale without rules looks like one with a single form, such as Japanese. Only the latter is in PLURALS.
    return next((locale for locale in locales if locale.plural_form.rules or locale.language in PLURALS), None)


@cache
def plural_categories(language: str | None, is_ordinal: bool = False) -> dict[str, list[int]]:
    """Return a language's categories, each with the small numbers that are in it. An unknown language has none."""
    if not (locale := _cldr_locale(language or "")):
        return {}
    rule = locale.ordinal_form if is_ordinal else locale.plural_form
    return {
        category: [count for count in COUNTS if rule(count) == category]
        for category in CATEGORIES
        if category in {*rule.tags, "other"}
    }


def plural_forms_of(language: str) -> str:
    """Return the value of a PO header's `Plural-Forms`. It is empty if CLDR lacks the language."""
    from babel import Locale
    from babel.messages.plurals import PLURALS
    from babel.plural import to_gettext

    if not (locale := _cldr_locale(language)):
        return ""
    for code, rule in PLURALS.items():  # by rules and not by region, since Angola follows Portugal
        if code.split("_")[0] == locale.language and Locale.parse(code).plural_form.rules == locale.plural_form.rules:
            return "nplurals={}; plural={};".format(*rule)
    return to_gettext(locale.plural_form)
