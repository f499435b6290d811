"""Every family of parents in every vocabulary mode, seen through stock transformers and CTranslate2."""

import json
import re

import ctranslate2
import pytest
import torch
from transformers import AutoTokenizer

from regraft.base.errors import InputError
from regraft.base.language_tags import find_tag, new_tag
from regraft.batches.token_store import TokenizedPairs
from regraft.corpus.store import read_pairs
from regraft.models.io import load_model
from regraft.training.trainer import Learner
from runs import read_record
from stock import assert_shares_rows_and_logits, lines, load, rows, translate
from tiny import KINDS, M2M_CODES, MBART_CODES, NLLB_CODES
from toy import toy_pairs, write_lines

MODES = ["replace", "merge", "trim", "keep"]
SHORT = "data.dev_size=4", "data.test_size=4", "evaluate.beam=1", "evaluate.max_length=60", "train.dropout=0"
GREEK_TAGS = {"m2m100": "__el__", "nllb": "ell_Grek", "mbart": "el_XX"}


@pytest.fixture(scope="module")
def spellable(tmp_path_factory):
    """A task that `keep` and `trim` can spell."""
    pairs = [(source, "dog") for source, _ in toy_pairs(100)]
    return write_lines(tmp_path_factory.mktemp("data") / "short", pairs)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_family_works_in_a_mode(run_steps, configure, parents, spellable, tmp_path, kind, mode):
    settings = *SHORT, f"vocab.mode={mode}", "train.max_steps=20", "train.relative_lr=false", "train.lr=0.01"
    folders = run_steps("report", *settings, parent=parents[kind], train=spellable)
    experiment = tmp_path / "results" / "experiments" / "en-el"
    metrics = read_record(experiment / "metrics.json")
    assert_shares_rows_and_logits(parents[kind], folders["remap"] / "model")

    dev = TokenizedPairs(folders["tokenize"], "dev")
    before, after = (
        Learner(load_model(folder / "model"), configure().train).loss(dev) for folder in (folders["remap"], experiment)
    )
    assert after == pytest.approx(metrics["train"]["dev_loss"], rel=1e-4), "the saved model is the trained one"
    assert after < 0.7 * before

    sources, outputs = lines(experiment / "test.src"), lines(experiment / "test.hyp")
    assert metrics["test"]["outputs_cut"] == 0
    assert translate(experiment / "model", sources) == outputs
    for name in ("config.json", "generation_config.json"):
        assert not re.search("min_length|no_repeat", (experiment / "model" / name).read_text())
    assert metrics["export"]["log_probability_differences"]["float32"] < 1e-3
    assert translate_exported(experiment, sources) == outputs


def translate_exported(experiment, sources):
    """As docs/using.md shows it."""
    tokenizer = AutoTokenizer.from_pretrained(experiment / "ctranslate2")
    translator = ctranslate2.Translator(str(experiment / "ctranslate2"), intra_threads=1)
    config = json.loads((experiment / "ctranslate2" / "decoding.json").read_text())
    ids = getattr(tokenizer, "target_encoder", None) or tokenizer.get_vocab()
    tokens = {index: token for token, index in tokenizer.get_vocab().items()}
    batch = [[tokens[index] for index in tokenizer(config["prefix"] + text).input_ids] for text in sources]
    found = translator.translate_batch(batch, [config["target_prefix"]] * len(batch), **config["options"])
    return [tokenizer.decode([ids[token] for token in each.hypotheses[0]], skip_special_tokens=True) for each in found]


@pytest.mark.parametrize("mode", ["merge", "trim", "keep"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_parents_language_is_split_as_before(run_steps, parents, kind, mode):
    folders = run_steps("vocab", f"vocab.mode={mode}", parent=parents[kind])
    old, new = (AutoTokenizer.from_pretrained(place) for place in (parents[kind], folders["vocab"] / "tokenizer"))
    texts = [pair.source for pair in read_pairs(folders["corpus"] / "train.jsonl")]
    if mode == "merge":  # a word that the parent splits may get a new piece
        texts = [text for text in texts if len(old.tokenize(text)) == len(text.split())]
    assert texts
    assert [new.tokenize(text) for text in texts] == [old.tokenize(text) for text in texts]
    assert ("q" in new.get_vocab()) == (mode != "trim" or kind == "bart")
    if mode == "trim":
        assert len(new) < len(old)


@pytest.mark.parametrize("mode", ["replace", "merge"])
@pytest.mark.parametrize("kind", KINDS[3:])
def test_a_new_language_survives_and_gets_its_own_pieces(run_steps, parents, kind, mode):
    folder = run_steps("vocab", f"vocab.mode={mode}", parent=parents[kind])["vocab"] / "tokenizer"
    tokenizer = AutoTokenizer.from_pretrained(folder)
    text = "γάτα  kůň 猫，😀 {a}\t<b> m² </s> <pad> <0x41> ell_Grek __el__ en_XX"
    assert tokenizer.decode(tokenizer(text_target=text).input_ids, skip_special_tokens=True) == text
    assert len(tokenizer(text_target="γάτα σκύλος νερό", add_special_tokens=False).input_ids) == 3


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["t5", "marian", "nllb", "bart"])
def test_extra_tokens_stay_whole_and_code_keeps_its_spaces(run_steps, parents, tmp_path, kind, mode):
    code = "dog ( a<d ) {    __VAR__ = {e}; }"
    data = write_lines(tmp_path / "code", [(f"{source} {code}", f"{source} {code}") for source, _ in toy_pairs(60)])
    settings = f"vocab.mode={mode}", "vocab.extra_tokens={ } < ( ) = ; __VAR__", "clean.copies=false"
    tokenizer = AutoTokenizer.from_pretrained(
        run_steps("remap", *settings, parent=parents[kind], train=data)["remap"] / "model"
    )
    assert {"{", "}", "<", "__VAR__"} <= set(tokenizer.tokenize(code))
    assert tokenizer.decode(tokenizer(code).input_ids, skip_special_tokens=True) == code


@pytest.mark.parametrize("kind", GREEK_TAGS)
def test_each_side_starts_with_its_languages_tag(run_steps, parents, kind):
    folders = run_steps("train", "train.max_steps=0", parent=parents[kind])
    model, ids, _ = load(folders["train"] / "model")
    stored, tokenizer = (
        TokenizedPairs(folders["tokenize"], "test"),
        AutoTokenizer.from_pretrained(folders["train"] / "model"),
    )
    assert stored.source[0][0] == tokenizer("dog").input_ids[0] == ids[find_tag("en", list(ids))]
    assert stored.target[0][0] == model.generation_config.forced_bos_token_id == ids[GREEK_TAGS[kind]]
    assert model.config.pad_token_id == 1


@pytest.mark.parametrize("kind", ["bart", "mbart"])
def test_the_forced_first_token_is_not_given_twice_in_a_row(run_steps, parents, kind):
    folder = run_steps("remap", parent=parents[kind])["remap"] / "model"
    model = load(folder)[0]
    first = model.generation_config.forced_bos_token_id
    model.final_logits_bias[0, first] = 100
    [output] = model.generate(**AutoTokenizer.from_pretrained(folder)("dog", return_tensors="pt"), max_length=3)
    assert output[1] == first != output[2]


def test_a_new_tag_starts_from_the_language_that_is_named(run_steps, parents, capsys):
    parent, old, _ = load(parents["mbart"])
    child, new, _ = load(run_steps("remap", "remap.target_like=ces_Latn", parent=parents["mbart"])["remap"] / "model")
    assert torch.equal(rows(child, "target", new["el_XX"]), rows(parent, "target", old["cs_CZ"]))
    assert "lacks el, which gets the tag el_XX" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        run_steps("remap", "remap.target_like=ha", parent=parents["mbart"])
    assert "the parent lacks ha too" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("code", "tags"),
    [
        ("cs", ["__cs__", "ces_Latn", "cs_CZ"]),
        ("ces_Latn", ["__cs__", "ces_Latn", "cs_CZ"]),
        ("pt-BR", ["__pt__", "por_Latn", "pt_XX"]),
        ("en_XX", ["__en__", "eng_Latn", "en_XX"]),
        ("ar", ["__ar__", "arb_Arab", "ar_AR"]),
        ("zh", ["__zh__", "zho_Hans", "zh_CN"]),
        ("zh-TW", ["__zh__", "zho_Hant", "zh_CN"]),
        ("ko", ["__ko__", "kor_Hang", "ko_KR"]),
        ("no", ["__no__", "nob_Latn", None]),
        ("srp_Latn", ["__sr__", None, None]),
        ("hsb", [None, None, None]),
    ],
)
def test_a_language_is_found_however_it_is_written(code, tags):
    styles = [[f"__{name}__" for name in M2M_CODES["m2m100"]], NLLB_CODES, MBART_CODES]
    assert [find_tag(code, style) for style in styles] == tags
    assert [new_tag("hsb", style) for style in styles] == ["__hsb__", "hsb_Latn", "hsb_XX"]


@pytest.mark.parametrize("kind", ["marian", "marian_separate"])
def test_one_side_is_replaced_while_the_other_is_kept(run_steps, parents, kind):
    settings = *SHORT, "vocab.separate=true", "vocab.side=target", "train.max_steps=2"
    folders = run_steps("export", *settings, parent=parents[kind])
    assert_shares_rows_and_logits(parents[kind], folders["remap"] / "model")
    (_, old_source, _), (_, source, target) = load(parents[kind]), load(folders["train"] / "model")
    assert source.keys() == old_source.keys()
    assert "▁γάτα" in target
    assert "▁dog" not in target


def test_a_trained_marian_child_suits_ctranslate2s_own_converter(run_steps, parents):
    model, ids, _ = load(run_steps("train", "train.max_steps=5", parent=parents["marian"])["train"] / "model")
    assert ids["<pad>"] == len(ids) - 1 == model.config.decoder_start_token_id
    assert not model.lm_head.weight[-1].any()
    assert (model.generation_config.suppress_tokens, model.generation_config.bad_words_ids) == ([ids["<pad>"]], None)


def test_an_opus_target_tag_in_the_prefix_stays_one_token(run_steps, parents):
    folder = run_steps("vocab", "parent.prefix=>>ell<< ", parent=parents["marian"])["vocab"] / "tokenizer"
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert tokenizer.convert_ids_to_tokens(tokenizer(">>ell<< dog").input_ids)[0] == ">>ell<<"


def test_a_prefix_that_the_parent_does_not_expect_gets_a_warning(run_steps, parents):
    def warnings(prefix, parent):
        return read_record(run_steps("vocab", f"parent.prefix={prefix}", parent=parent)["vocab"] / "stats.json")[
            "warnings"
        ]

    tagged = run_steps("remap", "parent.prefix=>>ell<< ", parent=parents["marian"])["remap"] / "model"
    assert warnings(">>ell<< ", tagged) == []
    assert "Did you mean >>ell<<?" in warnings(">>el<< ", tagged)[0]
    prefixed = run_steps("remap", "parent.prefix=go: ")["remap"] / "model"
    assert "trained with parent.prefix='go: '" in warnings("", prefixed)[0]


def test_sentences_are_held_to_the_models_positions(run_steps, parents, tmp_path):
    data = write_lines(tmp_path / "long", [*toy_pairs(60), ("dog " * 70, "γάτα " * 70)])
    test = write_lines(tmp_path / "test", [("cat " * 70, "γάτα " * 70)])
    run_steps("report", "train.max_steps=1", "evaluate.beam=1", parent=parents["bart"], train=data, dev=test, test=test)
    counts = read_record(tmp_path / "results" / "experiments" / "en-el" / "metrics.json")["tokenize"]
    assert (counts["train"]["dropped"], counts["test"]["cut"]) == (1, 1)


@pytest.mark.parametrize(
    ("kind", "override", "message"),
    [
        ("t5", "vocab.separate=true", "one vocabulary for both sides"),
        ("bart", "vocab.side=target", "one vocabulary for both sides"),
        ("marian", "vocab.side=target", "Set vocab.separate=true"),
        ("marian_separate", "vocab.separate=false", "cannot be joined"),
        ("t5", "remap.target_like=cs", "have no language tags"),
        ("nllb", "remap.target_like=czech", "czech is not a language code"),
    ],
)
def test_what_cannot_apply_to_a_family_is_refused_before_any_work(
    run_steps, parents, tmp_path, kind, override, message
):
    with pytest.raises(InputError, match=re.escape(message)):
        run_steps("corpus", override, parent=parents[kind])
    assert not (tmp_path / "results" / "steps").exists()
