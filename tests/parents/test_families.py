"""Every family of parents in every vocabulary mode, seen through stock transformers and CTranslate2."""

import json
import re
from dataclasses import replace

import ctranslate2
import pytest
import torch
from langcodes.data_dicts import LANGUAGE_ALPHA3
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from regraft.base.errors import InputError
from regraft.base.language_tags import check_code, choose_tags, find_tag, new_tag
from regraft.batches.token_store import TokenizedPairs
from regraft.config.schema import RemapConfig, VocabConfig
from regraft.corpus.store import read_pairs
from regraft.inference.export_engine import _load_tokenizer
from regraft.parents.families import FAMILIES
from regraft.steps.remap import remap
from regraft.steps.vocab import build_vocab
from runs import read_record
from stock import assert_shares_rows_and_logits, generate, lines, load, load_parent, mean_loss, rows
from tiny import KINDS, M2M_CODES, MBART_CODES, NLLB_CODES, T5_KINDS
from toy import toy_pairs, write_lines

MODES = ["replace", "merge", "trim", "keep"]
TRAINED = [
    *(("t5", "replace"), ("flan", "keep"), ("mt5", "merge"), ("nllb", "replace"), ("mbart", "trim"), ("bart", "merge")),
    *(("marian", "merge"), ("marian_untied", "trim"), ("marian_separate", "replace")),
    *(("m2m100", "keep"), ("m2m100", "trim")),  # only `keep` leaves it its own class of tokenizer
]
"""The steps after `remap` do not know the mode, so each kind is trained with each class of tokenizer that it gets."""
SHORT = "data.dev_size=4", "data.test_size=4", "evaluate.beam=1", "evaluate.max_length=60", "train.dropout=0"
GREEK_TAGS = {"m2m100": "__el__", "nllb": "ell_Grek", "mbart": "el_XX"}
REAL_TAGS = [[f"__{name}__" for name in M2M_CODES["m2m100"]], NLLB_CODES, MBART_CODES]
LANGUAGES = {"source": "en", "target": "el"}
MEMORIZED = [("horse tree book", "am"), ("dog", "die"), ("cat milk", "und")]
"""Every parent can spell these pairs and soon learns them. Decoding sorts by length, which changes their order."""
MEMORIZING = [
    *("data.keep_overlap=true", "clean.duplicates=false", "evaluate.beam=1", "evaluate.max_length=60"),
    *("train.relative_lr=false", "train.lr=0.01", "train.warmup_steps=2", "train.decay_share=0.2"),
    *("train.batch_tokens=512", "train.dropout=0"),
]
CODE = "dog ( a<d ) {    __VAR__ = {e}; }"


@pytest.fixture(scope="module")
def memorized(tmp_path_factory):
    """Return the three sets. Train repeats the pairs, so that a vocabulary learns their words as pieces."""
    folder = tmp_path_factory.mktemp("data")
    once = write_lines(folder / "once", MEMORIZED)
    return {"train": write_lines(folder / "repeated", MEMORIZED * 3), "dev": once, "test": once}


@pytest.fixture(scope="module")
def code_pairs(tmp_path_factory):
    texts = [f"{source} {CODE}" for source, _ in toy_pairs(60)]
    return write_lines(tmp_path_factory.mktemp("data") / "code", [(text, text) for text in texts])


@pytest.fixture(scope="module")
def finished():
    """Keep the folders that `step_folder` has returned."""
    return {}


@pytest.fixture
def step_folder(run_shared, finished):
    """Return the folder of a step, and plan it only once in the module. Planning takes longer than a tiny step."""

    def step_folder(step, *overrides, **paths):
        key = step, *overrides, *paths.items()
        if key not in finished:
            finished[key] = run_shared(step, *overrides, **paths)[step]
        return finished[key]

    return step_folder


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_family_is_grafted_in_a_mode(step_folder, parents, memorized, tmp_path, kind, mode):
    corpus = step_folder("corpus", "data.keep_overlap=true", "clean.duplicates=false", **memorized)
    parent, folder = step_folder("parent", parent=parents[kind]), tmp_path / "model"
    build_vocab(VocabConfig(mode=mode, size=8000), "", LANGUAGES, corpus, parent, tmp_path)
    remap(RemapConfig(), None, corpus, parent, vocab=tmp_path, out=tmp_path)
    child = load(folder)
    assert_shares_rows_and_logits(load_parent(parents[kind]), child)
    for name in ("config.json", "generation_config.json"):
        assert not re.search("min_length|no_repeat", (folder / name).read_text())

    tokenizer, tables = AutoTokenizer.from_pretrained(folder), [sorted(ids, key=ids.get) for ids in child[1:]]
    without_torch = _load_tokenizer(folder, *tables)
    for source, target in MEMORIZED:
        assert without_torch.encode(source) == tokenizer(source).input_ids
        assert without_torch.decode(tokenizer(source).input_ids, "source") == source
        assert without_torch.decode(tokenizer(text_target=target).input_ids) == target


@pytest.mark.parametrize(("kind", "mode"), TRAINED)
def test_a_graft_learns_and_is_exported(run_shared, parents, memorized, tmp_path, kind, mode):
    updates = 18 if kind in T5_KINDS else 32  # the tiny T5s are larger, and need fewer
    settings = *MEMORIZING, f"vocab.mode={mode}", f"train.max_steps={updates}"
    folders = run_shared("report", *settings, "name=in-a-mode", parent=parents[kind], **memorized)
    # It leaves the shared results, because each later report would read it for the overview.
    experiment = (folders["report"].parents[2] / "experiments" / "in-a-mode").rename(tmp_path / "experiment")
    metrics = read_record(experiment / "metrics.json")
    remapped = load(folders["remap"] / "model")

    trained = AutoModelForSeq2SeqLM.from_pretrained(experiment / "model")
    dev = TokenizedPairs(folders["tokenize"], "dev")
    dev_ids = [(dev.source[row], dev.target[row]) for row in dev.rows]
    before, after = mean_loss(remapped[0], dev_ids), mean_loss(trained, dev_ids)
    assert after == pytest.approx(metrics["train"]["dev_loss"], rel=1e-4, abs=1e-6), "the trained model is saved"
    assert after < 0.7 * before

    sources, targets = map(list, zip(*MEMORIZED, strict=True))
    assert lines(experiment / "test.src") == sources
    assert lines(experiment / "test.hyp") == targets
    assert metrics["test"]["outputs_cut"] == 0
    assert generate(trained, AutoTokenizer.from_pretrained(experiment / "model"), sources) == targets
    for name in ("config.json", "generation_config.json"):
        assert not re.search("min_length|no_repeat", (experiment / "model" / name).read_text())
    assert metrics["export"]["log_probability_differences"]["float32"] < 1e-3
    assert translate_exported(experiment, sources) == targets


def translate_exported(experiment, sources):
    """Translate with the exported model, in the way that docs/using.md shows."""
    tokenizer = AutoTokenizer.from_pretrained(experiment / "ctranslate2")
    translator = ctranslate2.Translator(str(experiment / "ctranslate2"), intra_threads=1)
    config = json.loads((experiment / "ctranslate2" / "decoding.json").read_text())
    ids = getattr(tokenizer, "target_encoder", None) or tokenizer.get_vocab()
    tokens = {index: token for token, index in tokenizer.get_vocab().items()}
    batch = [[tokens[index] for index in tokenizer(config["prefix"] + text).input_ids] for text in sources]
    translations = translator.translate_batch(batch, [config["target_prefix"]] * len(batch), **config["options"])
    outputs = [[ids[token] for token in translation.hypotheses[0]] for translation in translations]
    return [tokenizer.decode(output, skip_special_tokens=True) for output in outputs]


@pytest.mark.parametrize("mode", ["merge", "trim", "keep"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_parents_language_is_split_as_before(step_folder, parents, tmp_path, kind, mode):
    corpus, parent = step_folder("corpus"), step_folder("parent", parent=parents[kind])
    build_vocab(VocabConfig(mode=mode, size=8000), "", LANGUAGES, corpus, parent, tmp_path)
    old, new = (AutoTokenizer.from_pretrained(folder) for folder in (parents[kind], tmp_path / "tokenizer"))
    old_splits = {source: old.tokenize(source) for source, _ in read_pairs(corpus / "train.jsonl")}
    if mode == "merge":  # a word that the parent splits may get a new piece
        old_splits = {text: pieces for text, pieces in old_splits.items() if len(pieces) == len(text.split())}
    assert old_splits
    assert {text: new.tokenize(text) for text in old_splits} == old_splits
    assert ("q" in new.get_vocab()) == (mode != "trim" or kind == "bart")
    if mode == "trim":
        assert len(new) < len(old)


@pytest.mark.parametrize("mode", ["replace", "merge"])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in T5_KINDS])
def test_a_new_language_survives_and_gets_its_own_pieces(step_folder, parents, tmp_path, kind, mode):
    corpus, parent = step_folder("corpus"), step_folder("parent", parent=parents[kind])
    build_vocab(VocabConfig(mode=mode, size=8000), "", LANGUAGES, corpus, parent, tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "tokenizer")
    text = "γάτα  kůň 猫，😀 {a}\t<b> m² </s> <pad> <0x41> ell_Grek __el__ en_XX"
    assert tokenizer.decode(tokenizer(text_target=text).input_ids, skip_special_tokens=True) == text
    assert len(tokenizer(text_target="γάτα σκύλος νερό", add_special_tokens=False).input_ids) == 3


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["t5", "marian", "nllb", "bart"])
def test_extra_tokens_stay_whole_and_code_keeps_its_spaces(step_folder, parents, code_pairs, tmp_path, kind, mode):
    corpus = step_folder("corpus", "clean.copies=false", train=code_pairs)
    parent = step_folder("parent", parent=parents[kind])
    build_vocab(
        VocabConfig(mode=mode, size=8000, extra_tokens="{ } < ( ) = ; __VAR__"), "", LANGUAGES, corpus, parent, tmp_path
    )
    remap(RemapConfig(init="align"), None, corpus, parent, vocab=tmp_path, out=tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "model")
    assert {"{", "}", "<", "__VAR__"} <= set(tokenizer.tokenize(CODE))
    assert tokenizer.decode(tokenizer(CODE).input_ids, skip_special_tokens=True) == CODE


@pytest.mark.parametrize("kind", GREEK_TAGS)
def test_each_side_starts_with_its_languages_tag(run_shared, parents, kind):
    folders = run_shared("train", "train.max_steps=0", parent=parents[kind])
    model, ids, _ = load(folders["train"] / "model")
    stored = TokenizedPairs(folders["tokenize"], "test")
    tokenizer = AutoTokenizer.from_pretrained(folders["train"] / "model")
    assert stored.source[0][0] == tokenizer("dog").input_ids[0] == ids[find_tag("en", list(ids))]
    assert stored.target[0][0] == model.generation_config.forced_bos_token_id == ids[GREEK_TAGS[kind]]
    assert model.config.pad_token_id == 1


@pytest.mark.parametrize("kind", ["bart", "mbart"])
def test_the_forced_first_token_is_not_given_twice_in_a_row(run_shared, parents, kind):
    folder = run_shared("remap", parent=parents[kind])["remap"] / "model"
    model = load(folder)[0]
    first = model.generation_config.forced_bos_token_id
    model.final_logits_bias[0, first] = 100
    [output] = model.generate(**AutoTokenizer.from_pretrained(folder)("dog", return_tensors="pt"), max_length=3)
    assert output[1] == first != output[2]


def test_a_new_tag_starts_from_the_language_that_is_named(run_steps, parents, capsys):
    parent, old, _ = load_parent(parents["mbart"])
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
        ("zh-TW", [None, "zho_Hant", None]),
        ("zh_TW", [None, "zho_Hant", None]),
        ("zh-Hant", [None, "zho_Hant", None]),
        ("sr@latin", [None, None, None]),
        ("ko", ["__ko__", "kor_Hang", "ko_KR"]),
        ("no", ["__no__", "nob_Latn", None]),
        ("srp_Latn", [None, None, None]),
        ("tw", [None, "twi_Latn", None]),
        ("ak", [None, "aka_Latn", None]),
        ("prs", ["__fa__", "prs_Arab", "fa_IR"]),
        ("fa-AF", ["__fa__", "prs_Arab", "fa_IR"]),
        ("fa-IR", ["__fa__", "pes_Arab", "fa_IR"]),
        ("ps", ["__ps__", "pbt_Arab", "ps_AF"]),
        ("pbt_Arab", ["__ps__", "pbt_Arab", "ps_AF"]),
        ("qu", [None, "quy_Latn", None]),
        ("quz", [None, None, None]),
        ("ff", ["__ff__", "fuv_Latn", None]),
        ("tmh", [None, "taq_Latn", None]),
        ("nso", ["__ns__", "nso_Latn", None]),
        ("ns", ["__ns__", "nso_Latn", None]),
        ("ku", [None, "kmr_Latn", None]),
        ("ku-Arab", [None, "ckb_Arab", None]),
        ("az-Arab", [None, "azb_Arab", None]),
        ("ko-Kore", ["__ko__", "kor_Hang", "ko_KR"]),
        ("sat_Olck", [None, "sat_Beng", None]),
        ("hsb", [None, None, None]),
    ],
)
def test_a_language_is_found_however_it_is_written(code, tags):
    assert [find_tag(code, style) for style in REAL_TAGS] == tags
    assert [find_tag(code, style[::-1]) for style in REAL_TAGS] == tags
    assert [new_tag("hsb", style) for style in REAL_TAGS] == ["__hsb__", "hsb_Latn", "hsb_XX"]


@pytest.mark.parametrize("tags", REAL_TAGS, ids=["m2m100", "nllb", "mbart"])
def test_every_real_tag_is_found_by_each_code_of_its_language(tags):
    two_letters = {long: short for short, long in LANGUAGE_ALPHA3.items() if len(short) == 2}
    for tag in tags:
        check_code("key", tag)
        letters, _, rest = tag.strip("_").partition("_")
        script = f"-{rest}" if len(rest) == 4 else ""
        is_only_script = sum(other.startswith(f"{letters}_") for other in tags) < 2
        for code in {letters, LANGUAGE_ALPHA3.get(letters, letters), two_letters.get(letters, letters)}:
            assert find_tag(code + script, tags) == tag
            assert find_tag(code, tags) == tag or not is_only_script


@pytest.mark.parametrize(
    ("targets", "tags"),
    [
        ("zh zh-Hant", ["__zh__ __zh-Hant__", "zho_Hans zho_Hant", "zh_CN zh_XX-Hant"]),
        ("sr@latin", ["__sr-Latn__", "srp_Latn", "sr_XX-Latn"]),
        ("pt-PT", ["__pt__", "por_Latn", "pt_XX"]),
        ("es es_ES", ["__es__ __es__", "spa_Latn spa_Latn", "es_XX es_XX"]),
        ("pt-BR pt_PT", ["__pt-BR__ __pt-PT__", "por_Latn-BR por_Latn-PT", "pt_XX-BR pt_XX-PT"]),
        ("pt pt-BR", ["__pt__ __pt-BR__", "por_Latn por_Latn-BR", "pt_XX pt_XX-BR"]),
        ("ca ca-valencia", ["__ca__ __ca-valencia__", "cat_Latn cat_Latn-valencia", "ca_XX ca_XX-valencia"]),
        ("zh_TW zh_HK", ["__zh-Hant-TW__ __zh-Hant-HK__", "zho_Hant-TW zho_Hant-HK", "zh_XX-Hant-TW zh_XX-Hant-HK"]),
        ("fa prs", ["__fa__ __fa-AF__", "pes_Arab prs_Arab", "fa_IR fa_IR-AF"]),
    ],
)
def test_each_script_and_each_of_several_regions_has_a_tag_of_its_own(targets, tags):
    codes = targets.split()
    assert [" ".join(choose_tags(codes, codes, style).values()) for style in REAL_TAGS] == tags


@pytest.mark.parametrize("kind", GREEK_TAGS)
def test_the_tags_of_two_regions_start_as_their_languages(run_steps, parents, tmp_path, kind):
    table = tmp_path / "pairs.tsv"
    table.write_text("source\ttarget\n" + "".join(f"{source}\t{target}\n" for source, target in toy_pairs(100)))
    regions = "data.target_lang=pt-BR", f"data.corpora.pt={table}", "data.corpora.pt.target_lang=pt-PT"
    folders = run_steps("remap", "vocab.mode=keep", *regions, parent=parents[kind], train=table)
    (parent, old, _), (child, new, _) = load_parent(parents[kind]), load(folders["remap"] / "model")
    tags = read_record(folders["vocab"] / "stats.json")["language_tags"]
    assert child.generation_config.forced_bos_token_id == new[tags["pt-BR"]] != new[tags["pt-PT"]]
    for code in ("pt-BR", "pt-PT"):
        assert find_tag(code, list(new)) == tags[code]
        assert torch.equal(
            rows(child, "target", new[tags[code]]), rows(parent, "target", old[find_tag("pt", list(old))])
        )


def test_the_families_find_each_others_tags():
    m2m, nllb, mbart = REAL_TAGS
    for tags in (m2m, mbart):
        in_nllb = {tag: find_tag(tag, nllb) for tag in tags}
        assert {tag for tag in tags if not in_nllb[tag]} <= {"__br__", "__fy__"}  # NLLB lacks Breton and Frisian
        assert all(find_tag(theirs, tags) == tag for tag, theirs in in_nllb.items() if theirs)


@pytest.mark.parametrize("kind", ["marian", "marian_separate"])
def test_one_side_is_replaced_while_the_other_is_kept(run_shared, parents, kind):
    settings = *SHORT, "vocab.separate=true", "vocab.side=target", "train.max_steps=2"
    folders = run_shared("export", *settings, parent=parents[kind])
    assert_shares_rows_and_logits(load_parent(parents[kind]), load(folders["remap"] / "model"))
    (_, old_source, _), (_, source, target) = load_parent(parents[kind]), load(folders["train"] / "model")
    assert source.keys() == old_source.keys()
    assert "▁γάτα" in target
    assert "▁dog" not in target


def test_a_trained_marian_child_suits_ctranslate2s_own_converter(run_shared, parents):
    model, ids, _ = load(run_shared("train", "train.max_steps=5", parent=parents["marian"])["train"] / "model")
    assert ids["<pad>"] == len(ids) - 1 == model.config.decoder_start_token_id
    assert not model.lm_head.weight[-1].any()
    assert (model.generation_config.suppress_tokens, model.generation_config.bad_words_ids) == ([ids["<pad>"]], None)


def test_an_opus_target_tag_in_the_prefix_stays_one_token(run_shared, parents):
    folder = run_shared("vocab", "parent.prefix=>>ell<< ", parent=parents["marian"])["vocab"] / "tokenizer"
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert tokenizer.convert_ids_to_tokens(tokenizer(">>ell<< dog").input_ids)[0] == ">>ell<<"


def test_a_prefix_that_the_parent_does_not_expect_gets_a_warning(run_shared, parents):
    def warnings(prefix, parent):
        folder = run_shared("vocab", f"parent.prefix={prefix}", parent=parent)["vocab"]
        return read_record(folder / "stats.json")["warnings"]

    tagged = run_shared("remap", "parent.prefix=>>ell<< ", parent=parents["marian"])["remap"] / "model"
    assert warnings(">>ell<< ", tagged) == []
    assert "Did you mean >>ell<<?" in warnings(">>el<< ", tagged)[0]
    prefixed = run_shared("remap", "parent.prefix=go: ")["remap"] / "model"
    assert "trained with parent.prefix='go: '" in warnings("", prefixed)[0]


def test_sentences_are_held_to_the_models_positions(run_steps, parents, tmp_path):
    data = write_lines(tmp_path / "long", [*toy_pairs(60), ("dog " * 70, "γάτα " * 70)])
    test = write_lines(tmp_path / "test", [("cat " * 70, "γάτα " * 70)])
    run_steps("report", "train.max_steps=1", "evaluate.beam=1", parent=parents["bart"], train=data, dev=test, test=test)
    counts = read_record(tmp_path / "results" / "experiments" / "en-el" / "metrics.json")["tokenize"]
    assert (counts["train"]["dropped"], counts["test"]["cut"]) == (1, 1)


def test_a_family_without_an_export_loader_is_evaluated_and_told_to_skip_the_export(run_steps, monkeypatch, capsys):
    monkeypatch.setitem(FAMILIES, "t5", replace(FAMILIES["t5"], ct2_loader=None))
    settings = "data.test_size=2", "train.max_steps=0", "evaluate.beam=1", "evaluate.max_length=4"
    assert (run_steps("evaluate", *settings)["evaluate"] / "stats.json").exists()
    with pytest.raises(SystemExit):
        run_steps("export", *settings)
    assert "T5, Flan-T5 models cannot be exported to CTranslate2. Set export.enabled=false" in capsys.readouterr().err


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
