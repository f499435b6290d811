"""What published parents do that a tidy model does not."""

import json
from copy import deepcopy
from unittest.mock import Mock

import pytest
import torch
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from regraft.base.errors import InputError
from regraft.batches.token_store import TokenizedPairs
from regraft.corpus.store import read_pairs
from regraft.models.io import load_model
from regraft.parents.files import hub_config, hub_snapshot
from runs import read_record
from stock import assert_shares_rows_and_logits, lines, load, rows
from tiny import write_parent
from toy import toy_pairs

QUICK = "train.max_steps=1", "data.dev_size=2", "data.test_size=2", "evaluate.beam=1", "evaluate.max_length=6"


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


@pytest.mark.parametrize("kind", ["marian", "marian_separate"])
def test_a_stale_head_does_not_reach_the_child(run_steps, tmp_path, kind):
    parent = write_parent(tmp_path / "parent", kind)
    tensors = deepcopy(AutoModelForSeq2SeqLM.from_pretrained(parent).state_dict())  # its file is overwritten
    embeddings = tensors["lm_head.weight"]
    (parent / "model.safetensors").unlink(missing_ok=True)
    torch.save(tensors | {"lm_head.weight": torch.randn_like(embeddings)}, parent / "pytorch_model.bin")

    folders = run_steps("remap", "vocab.mode=keep", parent=parent)
    child = load(folders["remap"] / "model")[0]
    assert child.lm_head.weight is child.get_decoder().embed_tokens.weight
    assert torch.equal(child.lm_head.weight, embeddings)
    [warning] = read_record(folders["parent"] / "stats.json")["warnings"]
    assert "lm_head.weight unlike the embeddings that it is tied to. It is left out" in warning


@pytest.mark.parametrize(("kind", "count"), [("marian_untied", 1), ("marian", 0), ("flan", 0), ("bart", 0)])
def test_a_head_that_may_have_been_trained_is_kept_with_a_warning(run_shared, parents, kind, count):
    warnings = read_record(run_shared("parent", parent=parents[kind])["parent"] / "stats.json")["warnings"]
    assert ["It is kept" in warning for warning in warnings] == [True] * count


def test_a_stored_parent_from_the_hub_needs_no_network(run_steps, parents, monkeypatch):
    monkeypatch.setattr("regraft.workflow.plan_model.hub_config", lambda *_: parents["marian"])
    monkeypatch.setattr("regraft.steps.parent.hub_snapshot", lambda *_: parents["marian"])
    first = run_steps("parent", parent="org/opus")
    monkeypatch.setattr("regraft.workflow.plan_model.hub_config", lambda *_: pytest.fail("the hub was asked"))
    assert run_steps("parent", parent="org/opus") == first


def test_keep_gives_m2m100_no_new_row_and_the_same_ids(run_shared, parents):
    folder = run_shared("remap", "vocab.mode=keep", parent=parents["m2m100"])["remap"]
    assert read_record(folder / "stats.json")["tables"]["joint"]["origins"].keys() == {"parent"}
    old = AutoTokenizer.from_pretrained(parents["m2m100"], src_lang="en", tgt_lang="el")
    new = AutoTokenizer.from_pretrained(folder / "model")
    texts = ["water", "later", "dog 麒 猫猫"]
    assert old.unk_token_id in old(texts[1]).input_ids
    assert new(texts, text_target=texts) == old(texts, text_target=texts)
    assert new.decode(new("water").input_ids, skip_special_tokens=True) == "water"


def test_m2m100_is_split_as_before_beside_a_new_tag(run_shared, parents, tmp_path):
    (data := tmp_path / "a.tsv").write_text("".join(f"{source}\t{source} dog\n" for source, _ in toy_pairs(60)))
    folder = run_shared("vocab", "vocab.mode=keep", "data.target_lang=hsb", parent=parents["m2m100"], train=data)[
        "vocab"
    ]
    old, new = (AutoTokenizer.from_pretrained(path) for path in (parents["m2m100"], folder / "tokenizer"))
    assert new("water dog").input_ids == old("water dog").input_ids
    assert "__hsb__" in new.get_vocab()


@pytest.fixture(scope="module")
def madlad(tmp_path_factory):
    return write_parent(tmp_path_factory.mktemp("parents") / "madlad", "madlad")


@pytest.mark.parametrize("mode", ["replace", "merge", "trim", "keep"])
def test_madlads_tag_stays_one_piece_with_its_row(run_shared, madlad, mode):
    folder = run_shared("remap", "parent.prefix=<2el> ", f"vocab.mode={mode}", parent=madlad)["remap"] / "model"
    assert AutoTokenizer.from_pretrained(folder).tokenize("<2el> dog") == ["▁", "<2el>", "▁dog"]
    assert_shares_rows_and_logits(load(madlad), load(folder))


def test_madlad_without_a_tag_gets_a_warning(run_shared, madlad):
    [warning] = read_record(run_shared("vocab", parent=madlad)["vocab"] / "stats.json")["warnings"]
    assert "none of the parent's tags for a target language. One of them is <2cs>." in warning


def test_byt5_keeps_its_ids_and_is_trained_and_exported(run_steps, tmp_path):
    parent = write_parent(tmp_path / "byt5", "byt5")
    folders = run_steps("export", *QUICK, "vocab.mode=keep", parent=parent)
    old, new = (AutoTokenizer.from_pretrained(folder) for folder in (parent, folders["train"] / "model"))
    texts = ["", " γάτα  kůň\t猫，😀 m² ▁ Ġ ", "".join(map(chr, range(300)))]
    assert new(texts).input_ids == old(texts).input_ids
    assert new.batch_decode(new(texts).input_ids, skip_special_tokens=True) == texts
    assert len(new("</s>").input_ids) == len("</s>") + 1

    source, target = next(read_pairs(folders["corpus"] / "dev.jsonl"))
    stored = TokenizedPairs(folders["tokenize"], "dev")
    assert [stored.source[0], stored.target[0]] == old([source, target]).input_ids
    before, after = load(parent)[0], load(folders["remap"] / "model")[0]
    assert torch.equal(rows(after, "target", slice(None)), rows(before, "target", slice(None)))
    assert read_record(folders["export"] / "stats.json")["log_probability_differences"]["float32"] < 1e-3

    [warning] = read_record(run_steps("remap", "vocab.mode=replace", parent=parent)["vocab"] / "stats.json")["warnings"]
    assert "only ever read bytes, and vocab.mode=replace gives it pieces" in warning
    assert (
        read_record(run_steps("vocab", parent=parent)["vocab"] / "stats.json")["choices"]["vocab.mode"]["value"]
        == "keep"
    )


@pytest.mark.parametrize(("error", "message"), [(GatedRepoError, "is gated"), (RepositoryNotFoundError, "private")])
@pytest.mark.parametrize("download", [hub_config, hub_snapshot])
def test_a_model_behind_a_login_says_how_to_log_in(monkeypatch, download, error, message):
    for name in ("hf_hub_download", "snapshot_download"):
        monkeypatch.setattr(f"huggingface_hub.{name}", Mock(side_effect=error("401", response=Mock(headers={}))))
    with pytest.raises(InputError, match=f"{message}.*`hf auth login` or set HF_TOKEN"):
        download("org/model", None)


@pytest.mark.parametrize(
    ("source", "related", "reason"),
    [
        ("en", "cs", "the parent has the tag en_XX"),
        ("en", "ha", "the parent has the tag en_XX"),
        ("ell", "cs", "remap.target_like starts the tag el_XX"),
    ],
)
def test_a_related_language_without_effect_says_so(run_shared, parents, tmp_path, source, related, reason):
    (data := tmp_path / "a.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in toy_pairs(60)))
    settings = "vocab.mode=keep", f"data.source_lang={source}", f"remap.source_like={related}", "remap.target_like=ru"
    folder = run_shared("remap", *settings, parent=parents["mbart"], train=data)["remap"]
    assert read_record(folder / "stats.json")["warnings"] == [
        f"remap.source_like has no effect, because {reason}. Unset it."
    ]
    assert json.loads(lines(folder / "rows.jsonl")[-1])["from"] == {"ru_RU": 1.0}
