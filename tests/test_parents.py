"""What published parents do that a tidy model does not."""

import json
import shutil

import pytest
from transformers import AutoTokenizer

from regraft.models.io import load_model
from regraft.workflow.graph import with_inputs
from regraft.workflow.plan import plan
from stock import lines


@pytest.fixture
def fixed(configure, tmp_path):
    """Return the names of the steps whose keys hold a fix."""

    def fixed(*overrides, **paths):
        steps = with_inputs(plan(configure(*overrides, **paths), tmp_path / "results")["report"])
        return [step.name for step in steps if "fixes" in step.hashed_settings]

    return fixed


@pytest.mark.parametrize("kind", ["flan", "bart"])
def test_a_model_is_loaded_without_kernels_from_the_hub(parents, kind):
    assert not load_model(parents[kind]).use_kernels


def test_a_joint_marian_table_spells_a_new_piece_with_the_side_that_knows_it(run_shared, parents, tmp_path):
    (tmp_path / "words.txt").write_text("dogcat\ndasund\n")
    settings = "remap.init=subword", f"vocab.file={tmp_path / 'words.txt'}"
    folder = run_shared("remap", *settings, parent=parents["marian"])["remap"]
    made_of = {row["piece"]: set(row["from"]) for row in map(json.loads, lines(folder / "rows.jsonl"))}
    stock = AutoTokenizer.from_pretrained(parents["marian"])
    assert made_of["▁dogcat"] <= set(stock.spm_source.encode("dogcat", out_type=str))
    assert made_of["▁dasund"] <= set(stock.spm_target.encode("dasund", out_type=str))
    assert "▁dog" in made_of["▁dogcat"]


def test_only_a_table_with_two_segmenters_is_remapped_again(fixed, parents, tmp_path):
    one_segmenter = shutil.copytree(parents["marian_untied"], tmp_path / "model")
    assert fixed(parent=one_segmenter) == ["remap"]
    for override in ("remap.init=mean", "vocab.mode=keep", "vocab.separate=true"):
        assert fixed(override, parent=one_segmenter) == []
    shutil.copyfile(one_segmenter / "source.spm", one_segmenter / "target.spm")
    assert fixed(parent=one_segmenter) == fixed("parent=scratch_tiny", parent=None) == []
