"""Reading, comparing and spelling the codes of languages."""

import pytest

from regraft.base.language_codes import arb_code, bcp47_code, gettext_code, hub_code, weblate_code
from regraft.base.languages import fit, language_of, reads, serves
from regraft.base.plural_rules import plural_forms_of


@pytest.mark.parametrize(
    ("first", "second", "fits", "is_served", "is_read"),
    [
        ("zh", "zh_TW", False, False, True),
        ("zh", "zh-Hant", False, False, True),
        ("zh", "zh-HK", False, False, True),
        ("zh-Hans", "zh-Hant", False, False, False),
        ("sr", "sr-Latn", False, False, True),
        ("sr", "sr@latin", False, False, True),
        ("uz", "uz@cyrillic", False, False, True),
        ("pa", "pa_PK", False, False, True),
        ("pt-BR", "pt_PT", True, False, True),
        ("zh_TW", "zh_HK", True, False, True),
        ("es-ES", "es-419", True, False, True),
        ("es-MX", "es-419", True, True, True),
        ("pt", "pt-PT", True, True, True),
        ("zho_Hant", "zh_TW", True, True, True),
        ("zh", "zh_CN", True, True, True),
        ("cmn_Hani", "zh_TW", True, True, True),
        ("srp_Latn", "sr_RS@latin", True, True, True),
        ("kor_Hang", "ko-KR", True, True, True),
        ("en_XX", "en-GB", True, True, True),
        ("qaa", "qaa-Cyrl", True, True, True),
        ("plain", "plain", True, True, True),
        ("cs", "sk", False, False, False),
    ],
)
def test_scripts_and_regions_are_compared(first, second, fits, is_served, is_read):
    for pair in ((first, second), (second, first)):
        assert (bool(fit(*pair)), serves(*pair), reads(*pair)) == (fits, is_served, is_read)


@pytest.mark.parametrize(
    ("locale", "tag"),
    [
        ("sr@latin", "sr-Latn"),
        ("sr@Latn", "sr-Latn"),
        ("sr_RS.UTF-8@latin", "sr-Latn-RS"),
        ("sr@ijekavianlatin", "sr-Latn-ijekavsk"),
        ("ca_ES@valencia", "ca-ES-valencia"),
        ("de_DE.UTF-8", "de-DE"),
        ("de_DE.ISO-8859-15@euro", "de-DE"),
        ("de@formal", "de"),
        ("en@quot", "en"),
        ("en.json", "None"),
        ("de@example.org", "None"),
        ("@", "None"),
    ],
)
def test_a_locale_of_gettext_is_understood(locale, tag):
    assert str(language_of(locale)) == tag


def test_serbian_in_latin_letters_has_the_plurals_of_serbian():
    assert plural_forms_of("sr@latin") == plural_forms_of("sr") != plural_forms_of("en")


@pytest.mark.parametrize(
    ("label", "bcp47", "arb", "gettext", "weblate", "hub"),
    [
        ("deu_Latn", "de", "de", "de", "de", "de"),
        ("German", "de", "de", "de", "de", "de"),
        ("arb_Arab", "ar", "ar", "ar", "ar", "ar"),
        ("kor_Hang", "ko", "ko", "ko", "ko", "ko"),
        ("ceb_Latn", "ceb", "ceb", "ceb", "ceb", "ceb"),
        ("en_XX", "en", "en", "en", "en", "en"),
        ("es_ES", "es-ES", "es_ES", "es_ES", "es", "es"),
        ("pt-br", "pt-BR", "pt_BR", "pt_BR", "pt-BR", "pt"),
        ("srp_Cyrl", "sr", "sr", "sr", "sr", "sr"),
        ("sr-Cyrl", "sr-Cyrl", "sr_Cyrl", "sr", "sr-Cyrl", "sr"),
        ("sr-Latn", "sr-Latn", "sr_Latn", "sr@latin", "sr-Latn", "sr"),
        ("sr_RS@latin", "sr-Latn-RS", "sr_Latn_RS", "sr_RS@latin", "sr-Latn", "sr"),
        ("ca-valencia", "ca-valencia", "ca", "ca@valencia", "ca@valencia", "ca"),
        ("de@formal", "de", "de", "de@formal", "de@formal", "de"),
        ("zh", "zh", "zh", "zh", "zh-Hans", "zh"),
        ("zho_Hans", "zh-Hans", "zh_Hans", "zh_CN", "zh-Hans", "zh"),
        ("zh-Hant", "zh-Hant", "zh_Hant", "zh_TW", "zh-Hant", "zh"),
        ("zh_HK", "zh-HK", "zh_HK", "zh_HK", "zh-Hant-HK", "zh"),
        ("tl", "tl", "tl", "tl", "tl", "tl"),
        ("tgl_Latn", "tl", "tl", "tl", "tl", "tl"),
        ("fil", "fil", "fil", "fil", "fil", "fil"),
        ("kmr_Latn", "kmr", "kmr", "kmr", "kmr", "kmr"),
        ("prs_Arab", "prs", "prs", "prs", "prs", "prs"),
        ("no", "no", "no", "no", "nb", "no"),
        ("plain-text", "plain-text", "plain-text", "plain-text", "plain-text", None),
    ],
)
def test_each_format_has_its_spelling(label, bcp47, arb, gettext, weblate, hub):
    spellings = [spell(label) for spell in (bcp47_code, arb_code, gettext_code, weblate_code, hub_code)]
    assert spellings == [bcp47, arb, gettext, weblate, hub]
    assert all(serves(label, code) for code in (bcp47, arb, gettext, weblate))
