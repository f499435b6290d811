import pytest

from regraft.parents.direction import Direction
from regraft.parents.tasks import find_prompt, listed_directions

T5 = {"task_specific_params": {"summarization": {"prefix": "sum: "}, "translation_en_to_fr": {"prefix": "to French: "}}}


def test_a_config_lists_its_translations_or_says_nothing():
    assert listed_directions(T5) == [Direction("en", "fr", "to French: ")]
    assert listed_directions({"task_specific_params": {"summarization": {}}}) == []
    assert listed_directions({}) is None


@pytest.mark.parametrize(
    ("config", "pieces", "source", "target", "prompt"),
    [
        (T5, [], "en", "fr", "to French: "),
        (T5, [], "eng_Latn", "fr-CA", "to French: "),
        (T5, [], "de", "fr", ""),
        (T5, [], "fr", "en", ""),
        ({}, [">>deu<<", ">>ces<<", "▁cs"], "en", "cs", ">>ces<< "),
        ({}, [">>cmn_Hans<<", ">>cmn_Hant<<"], "en", "zh-TW", ">>cmn_Hant<< "),
        ({}, [">>pt<<", ">>pt_BR<<"], "en", "pt-BR", ">>pt_BR<< "),
        ({}, ["<2cs>", "<2el>"], "en", "ell", "<2el> "),
        ({}, ["<2cs>", "<2el>"], "en", "de", ""),
        ({}, ["<2cs>"], "buggy", "fixed", ""),
    ],
)
def test_the_prompt_for_a_direction(config, pieces, source, target, prompt):
    assert find_prompt({"model_type": "t5"} | config, pieces, Direction(source, target)) == prompt
