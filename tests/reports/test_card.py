"""The metadata of the model card, which the Hugging Face hub checks on upload."""

import pytest

from regraft.reports.card import language_metadata, licence_metadata


@pytest.mark.parametrize(
    ("labels", "metadata"),
    [
        (["eng_Latn", "deu_Latn"], {"language": ["en", "de"]}),
        (["es", "cni"], {"language": ["es", "cni"]}),
        (["en", "zh_Hant"], {"language": ["en", "zh"], "language_bcp47": ["zh-Hant"]}),
        (["pt_BR", "pt-PT"], {"language": ["pt"], "language_bcp47": ["pt-BR", "pt-PT"]}),
        (["buggy", "fixed"], {}),
    ],
)
def test_language_has_only_iso_codes(labels, metadata):
    assert language_metadata(*labels) == metadata


@pytest.mark.parametrize(
    ("licence", "metadata"),
    [
        ("cc-by-nc-4.0", {"license": "cc-by-nc-4.0"}),
        ("MIT", {"license": "mit"}),
        ("Acme Research Terms 2.1", {"license": "other", "license_name": "acme-research-terms-2.1"}),
        (None, {"license": "unknown"}),
    ],
)
def test_the_licence_is_the_parents(licence, metadata):
    assert licence_metadata(licence) == metadata
