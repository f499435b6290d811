"""The fuzzy messages that `msgmerge` leaves where a source has changed."""

import pytest

HEADER = 'msgid ""\nmsgstr ""\n"Language: cs\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n\n'
PREVIOUS = '#| msgid "Delete the old file"\n'
CHANGED = HEADER + '#, fuzzy\n{}msgid "Delete the old files"\nmsgstr "{}"\n'
OLD = 'msgid "Delete the old file"\nmsgstr "Smaž soubor"\n'


@pytest.fixture
def remembered(tmp_path):
    (tmp_path / "old.po").write_text(HEADER + OLD)
    return "--memory=old.po", "--source-lang=en", "--target-lang=cs"


@pytest.mark.parametrize("previous", [PREVIOUS, ""])
def test_it_is_translated_again_once_and_shows_its_old_translation(filled, model, remembered, previous):
    output = filled("cs.po", CHANGED.format(previous, "Smaž soubor"), *remembered)
    assert output.endswith(f'#, fuzzy\n{previous}msgid "Delete the old files"\nmsgstr "DELETE THE OLD FILES"\n')
    assert "# regraft: old translation" in output and '"Smaž soubor"' in output
    model.translate = str.lower
    assert filled("cs.po", output, *remembered) == output
    edited = output.replace("DELETE THE OLD FILES", "Smaž soubory")
    assert filled("cs.po", edited, *remembered) == edited


def test_the_old_pair_is_its_near_match(filled, model):
    filled("cs.po", CHANGED.format(PREVIOUS, "Smaž soubor"))
    assert [pair[:2] for pair in model.remembered] == [("Delete the old file", "Smaž soubor")]


@pytest.mark.parametrize("previous", [PREVIOUS, ""])
def test_an_edit_from_before_the_first_run_stays(filled, remembered, previous):
    edited = CHANGED.format(previous, "Smaž soubory")
    assert filled("cs.po", edited, *remembered) == edited


def test_a_message_that_changes_again_is_translated_again(filled):
    output = filled("cs.po", CHANGED.format(PREVIOUS, "Smaž soubor"))
    merged = output.replace('\nmsgid "Delete the old files"', '\nmsgid "Delete all files"')
    assert 'msgstr "DELETE ALL FILES"' in filled("cs.po", merged)
