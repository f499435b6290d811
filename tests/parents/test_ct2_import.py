"""Parents from other toolkits. CTranslate2 itself is the reference."""

import json
import shlex
import shutil
import zipfile
from dataclasses import replace

import ctranslate2
import numpy as np
import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import converted
from converted import LAYOUTS, write_converted
from regraft.base.errors import InputError
from regraft.cli import main
from regraft.inference.torch_engine import load_engine
from regraft.parents.ct2_package import CT2Package
from regraft.parents.files import model_files
from regraft.steps import import_ct2
from regraft.translate import Translator
from regraft.workflow.plan import plan
from runs import read_record
from stock import lines, load, rows
from tiny import train_spm
from toy import LEXICON, toy_pairs, write_lines

PAIRS = [*toy_pairs(4, seed=7), ("dog catsup milk", "γάλα ω")]
"""The last has unknown text on both sides."""
MEMORIZED = [("horse tree book", "νερό"), ("dog", "γάτα ψωμί"), ("cat milk", "σπίτι")]
MEMORIZING = [
    *("data.keep_overlap=true", "clean.duplicates=false", "evaluate.beam=1", "evaluate.max_length=30"),
    *("train.lr=0.02", "train.warmup_steps=2", "train.dropout=0", "train.max_steps=28", "train.batch_tokens=512"),
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    return {name: write_converted(folder / name, layout) for name, layout in LAYOUTS.items()}


@pytest.fixture(scope="module")
def memorized(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    once = write_lines(folder / "once", MEMORIZED)
    return {"train": write_lines(folder / "repeated", MEMORIZED * 3), "dev": once, "test": once}


def imported(model, output, **flags):
    arguments = [f"--{name}={value}" for name, value in flags.items()]
    assert main(["update-vocab", f"--model_dir={model}", f"--output_dir={output}", *arguments]) == 0
    return output


def stock_source(folder, model, tokenizer, text):
    ends_source = json.loads((folder / "tokenizer_config.json").read_bytes()).get("ends_source", True)
    return tokenizer(model.config.prefix + text, return_tensors="pt", add_special_tokens=ends_source)


@torch.no_grad()
def stock_log_probabilities(folder, pairs):
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    by_pair = []
    for source, target in pairs:
        labels = tokenizer(text_target=target, return_tensors="pt").input_ids
        logits = model(**stock_source(folder, model, tokenizer, source), labels=labels).logits
        by_pair.append(logits.log_softmax(-1).gather(2, labels[..., None]).ravel())
    return np.concatenate(by_pair)


def pack(folder, archive):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("en_el/metadata.json", '{"from_code": "en", "to_code": "el"}')
        for path in folder.iterdir():
            package.write(path, f"en_el/{path.name}" if path.suffix == ".model" else f"en_el/model/{path.name}")
    return archive


@pytest.mark.parametrize("name", LAYOUTS)
def test_stock_transformers_gives_ctranslate2s_probabilities(models, tmp_path, name):
    expected = converted.log_probabilities(models[name], LAYOUTS[name], PAIRS)
    found = stock_log_probabilities(imported(models[name], tmp_path / "out"), PAIRS)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("quantization", ["int8", "int8_float16", "int16", "float16", "bfloat16"])
def test_quantized_weights_are_widened(tmp_path, quantization):
    layout = LAYOUTS["opennmt-py"]
    folder = write_converted(tmp_path / "model", layout, quantization)
    found = stock_log_probabilities(imported(folder, tmp_path / "out"), PAIRS)
    np.testing.assert_allclose(found, converted.log_probabilities(folder, layout, PAIRS), atol=1e-3)
    model = load(tmp_path / "out")[0]
    assert model.lm_head.weight is model.get_encoder().embed_tokens.weight


@pytest.mark.parametrize("unpacked", [False, True])
def test_an_argos_package_gives_the_model_inside_it(models, run_steps, tmp_path, unpacked):
    package = pack(models["opennmt-py"], tmp_path / "en_el.argosmodel")
    if unpacked:
        shutil.unpack_archive(package, tmp_path, "zip")
        package = tmp_path / "en_el"
    folders = run_steps("remap", "vocab.mode=keep", parent=package)
    expected = converted.log_probabilities(models["opennmt-py"], LAYOUTS["opennmt-py"], PAIRS)
    np.testing.assert_allclose(stock_log_probabilities(folders["remap"] / "model", PAIRS), expected, atol=1e-3)


@pytest.mark.parametrize("form", ["package", "source.spm"])
def test_an_argos_package_from_opus_mt_needs_only_the_sources_model(run_steps, tmp_path, form):
    folder = write_converted(tmp_path / "model", replace(LAYOUTS["marian"], text="joint"))
    if form == "source.spm":
        (folder / "sentencepiece.model").rename(folder / form)
    parent = pack(folder, tmp_path / "en_el.argosmodel") if form == "package" else folder
    model = run_steps("remap", "vocab.mode=keep", parent=parent)["remap"] / "model"
    tokenizer, pairs = AutoTokenizer.from_pretrained(model), toy_pairs(4, seed=7)
    ids = [tokenizer(text_target=target, add_special_tokens=False).input_ids for _, target in pairs]
    targets = list(map(tokenizer.convert_ids_to_tokens, ids))
    # Argos joins the pieces.
    assert ["".join(pieces).replace("▁", " ").strip() for pieces in targets] == [target for _, target in pairs]
    assert tokenizer.batch_decode(ids) == [target for _, target in pairs]
    sources = [converted.split(folder, "source", source) for source, _ in pairs]
    scored = ctranslate2.Translator(str(folder), intra_threads=1).score_batch(sources, targets)
    expected = np.concatenate([result.log_probs for result in scored])
    np.testing.assert_allclose(stock_log_probabilities(model, pairs), expected, atol=1e-3)


def test_a_lone_model_that_fits_neither_side_is_refused(tmp_path):
    folder = write_converted(tmp_path / "model", replace(LAYOUTS["marian"], text="joint"))
    (folder / "sentencepiece.model").write_bytes(train_spm(["жук ест щи", "ёж пьёт чай"] * 9, vocab_size=22)[0])
    with pytest.raises(InputError, match="lacks many of the source vocabulary's tokens"):
        import_ct2.import_model(CT2Package.find(folder), tmp_path / "out")


MODES = [
    *(("opennmt-tf", [f"vocab.mode={mode}"], mode == "keep") for mode in ("replace", "merge", "trim", "keep")),
    ("opennmt-tf post-norm", ["vocab.mode=replace", "vocab.side=target", "train.new_rows_steps=2"], True),
    ("opennmt-py", ["vocab.mode=merge", "vocab.separate=true", "train.new_rows_steps=2"], True),
    ("eole", ["vocab.mode=replace"], True),
    ("marian", ["vocab.mode=trim"], True),
    ("fairseq", ["vocab.mode=keep", "train.forward=reference"], True),
]
"""The last value says whether the graft is also trained. Once for each layout is enough."""


@pytest.mark.parametrize(("name", "settings"), [(name, settings) for name, settings, _ in MODES])
def test_an_import_keeps_its_rows_in_a_mode(models, memorized, run_shared, name, settings):
    folders = run_shared("remap", *MEMORIZING, *settings, parent=models[name], **memorized)
    (parent, *old), (remapped, *new) = load(folders["parent"] / "model"), load(folders["remap"] / "model")
    for side, old_ids, new_ids in zip(("source", "target"), old, new, strict=True):
        shared = sorted(old_ids.keys() & new_ids.keys())
        before, after = ([ids[token] for token in shared] for ids in (old_ids, new_ids))
        assert len(shared) > 3
        assert torch.equal(rows(parent, side, before), rows(remapped, side, after))


@pytest.mark.parametrize(("name", "settings"), [(name, settings) for name, settings, is_trained in MODES if is_trained])
def test_an_import_trains_and_exports(models, memorized, run_shared, tmp_path, name, settings):
    folders = run_shared("report", *MEMORIZING, *settings, "name=imported", parent=models[name], **memorized)
    # It leaves the shared results, because each later report would read it for the overview.
    experiment = (folders["report"].parents[2] / "experiments" / "imported").rename(tmp_path / "experiment")
    sources, targets = zip(*MEMORIZED, strict=True)
    assert lines(experiment / "test.hyp") == list(targets)
    assert Translator(experiment, raw=True).translate(sources) == list(targets)
    dev_loss = read_record(experiment / "metrics.json")["train"]["dev_loss"]
    assert -stock_log_probabilities(experiment / "model", MEMORIZED).mean() == pytest.approx(dev_loss, abs=1e-4)
    snippet = (experiment / "model" / "README.md").read_text().split("```python")[1].split("```")[0]
    printed = []
    exec(snippet, {"folder": experiment / "model", "text": sources[0], "print": printed.append})
    assert printed == [targets[0]]


@pytest.mark.parametrize("name", ["opennmt-tf", "opennmt-py"])
def test_translate_gives_ctranslate2s_outputs(models, run_steps, tmp_path, name):
    settings = "vocab.mode=keep", "train.max_steps=0", "evaluate.beam=1", "evaluate.max_length=4", "data.test_size=2"
    folders = run_steps("report", *settings, parent=models[name])
    sources = [source for source, _ in toy_pairs(20)]
    results = ctranslate2.Translator(str(models[name]), intra_threads=1).translate_batch(
        [converted.split(models[name], "source", source) for source in sources],
        beam_size=1,
        max_decoding_length=3,
        min_decoding_length=0,
        suppress_sequences=[["<blank>"]],
    )
    joint = " " if name == "opennmt-tf" else ""
    texts = [joint.join(token for token in result.hypotheses[0] if token[0] != "<") for result in results]
    expected = [text.replace("▁", " ").strip() for text in texts]
    assert len(set(expected)) > 1
    experiment = folders["report"].parents[2] / "experiments" / "en-el"
    assert Translator(experiment, raw=True).translate(sources) == expected
    shutil.rmtree(experiment / "ctranslate2")
    assert Translator(experiment, raw=True).translate(sources) == expected


def test_a_source_that_the_tokenizer_empties_is_still_translated(models, run_steps, tmp_path):
    test = write_lines(tmp_path / "test", [("\u200b", "γάτα"), ("dog cat dog", "νερό")])
    settings = "vocab.mode=keep", "train.max_steps=0", "evaluate.max_length=4"
    folders = run_steps("evaluate", *settings, parent=models["opennmt-py"], test=test)
    assert (folders["evaluate"] / "test.hyp").read_text().count("\n") == 2


@pytest.mark.parametrize("mode", ["merge", "replace"])
def test_word_lists_move_rows_by_word(models, tmp_path, mode):
    old = tmp_path / "old.txt"
    old.write_text("\n".join(["<blank>", "<s>", "</s>", *LEXICON.values()]))
    new = tmp_path / "new.txt"
    new.write_text("<blank>\n<s>\n</s>\nήλιος\nγάτα\n")
    parent, _, old_ids = load(imported(models["opennmt-tf"], tmp_path / "parent"))
    folder = imported(models["opennmt-tf"], tmp_path / "child", tgt_vocab=old, new_tgt_vocab=new, mode=mode)
    child, _, new_ids = load(folder)
    words = [*LEXICON.values(), "ήλιος"] if mode == "merge" else ["ήλιος", "γάτα"]
    assert [word for word in lines(folder / "tgt_vocab.txt") if word[0] != "<"] == words
    assert torch.equal(rows(child, "target", [new_ids["▁γάτα"]]), rows(parent, "target", [old_ids["▁γάτα"]]))
    ids = AutoTokenizer.from_pretrained(folder)(text_target="ήλιος γάταα γάτα").input_ids
    assert ids == [new_ids[token] for token in ("▁ήλιος", "<unk>", "▁γάτα", "</s>")]


def test_translate_shields_only_the_letters_that_no_listed_word_has(models, tmp_path):
    (tmp_path / "new.txt").write_text("café\n", encoding="utf-8")
    engine = load_engine(
        imported(models["opennmt-tf"], tmp_path / "out", new_src_vocab=tmp_path / "new.txt"), 1, "fp32"
    )
    assert [engine.can_read(letter) for letter in "éж"] == [True, False]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": {"with_relative_position": True}}, "relative positions"),
        ({"network": {"num_source_embeddings": 2}}, "source features"),
        ({"network": {"layernorm_embedding": True}}, "a norm after its embeddings"),
        ({"network": {"ffn_glu": True}}, "gated feed-forward layers"),
        ({"network": {"rms_norm": True}}, "RMS norms"),
        ({"network": {"no_final_norm": True}}, "none after the last"),
        ({"network": {"activation": 5}}, "an activation other than"),
        ({"scaled": 2.0}, "embeddings scaled by 2"),
        ({"config": {"decoder_start_token": None}}, "a token of the caller's choice"),
    ],
)
def test_what_has_no_stock_form_is_refused_before_any_step(configure, tmp_path, changes, message):
    folder = write_converted(tmp_path / "model", replace(LAYOUTS["opennmt-tf"], **changes))
    with pytest.raises(InputError, match=message):
        plan(configure(parent=folder), tmp_path / "results")


def swap_models(folder):
    for old, new in [("source", "spare"), ("target", "source"), ("spare", "target")]:
        (folder / f"{old}.spm").rename(folder / f"{new}.spm")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda folder: (folder / "target.spm").unlink(),
            "Put the model that made them into the folder, as target.spm",
        ),
        (swap_models, "source.spm lacks many of the source vocabulary's tokens"),
        (
            lambda folder: (folder / "source.spm").rename(folder / "en.model"),
            "which side do en.model, target.spm serve",
        ),
        (lambda folder: (folder / "source.spm").write_text("#version: 0.2\nt h\n"), "not a unigram or BPE model"),
        (lambda folder: (folder / "source_vocabulary.json").write_text('["a"]'), "has 1 tokens, and the model 31 rows"),
        (lambda folder: (folder / "source_vocabulary.json").unlink(), "has no source_vocabulary.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json is damaged"),
        (lambda folder: (folder / "model.bin").write_bytes((folder / "model.bin").read_bytes()[:9000]), "is cut off"),
        (lambda folder: (folder / "model.bin").write_text("version https://git-lfs"), "not in the versions 2 to 6"),
        (lambda folder: (folder / "metadata.json").write_text('{"target_prefix": "__el__"}'), "of the caller's choice"),
        (lambda folder: (folder / "tokenizer_config.json").write_text("{}"), "converted from a transformers model"),
    ],
)
def test_a_faulty_folder_gets_its_cause(models, tmp_path, damage, message):
    folder = shutil.copytree(models["fairseq"], tmp_path / "model")
    damage(folder)
    with pytest.raises(InputError, match=message):
        import_ct2.import_model(CT2Package.find(folder), tmp_path / "out")


def test_an_import_that_computes_otherwise_is_refused(tmp_path):
    layout = replace(LAYOUTS["opennmt-tf"], config={"layer_norm_epsilon": 1.0})
    with pytest.raises(InputError, match="log-probabilities are off"):
        import_ct2.import_model(CT2Package.find(write_converted(tmp_path / "model", layout)), tmp_path / "out")


def test_a_faulty_package_is_refused(tmp_path):
    package = tmp_path / "a.argosmodel"
    for content, message in [(b"{}", "holds no model/model.bin"), (bytes(10**6), "unpacks to over 20 times")]:
        with zipfile.ZipFile(package, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a/metadata.json", content)
        with pytest.raises(InputError, match=message):
            CT2Package.find(package)
    package.write_bytes(package.read_bytes()[:50])
    with pytest.raises(InputError, match="Download it again"):
        CT2Package.find(package)


@pytest.mark.parametrize(
    ("files", "given", "command"),
    [
        (["checkpoint", "ckpt-500.index"], "", "opennmt-tf-converter --config TRAINING_CONFIG.yml --auto_config "),
        (["ckpt-5.index", "ckpt-50.index"], "ckpt-5", "--model_path {}/ckpt-5 --output_dir"),
        (
            ["model_step_900.pt"],
            "model_step_900.pt",
            "ct2-opennmt-py-converter --model_path {}/model_step_900.pt --out",
        ),
        (["checkpoint_best.pt", "checkpoint_last.pt"], "", "--model_path {}/checkpoint_best.pt --data_dir DATA_BIN"),
        (["model.pt", "dict.en.txt"], "model.pt", "ct2-fairseq-converter --model_path {}/model.pt --data_dir {} --out"),
        (["config.json", "vocab.json", "model.00.safetensors"], "", "ct2-eole-converter --model_path {} --out"),
        (["model.npz"], "model.npz", "ct2-marian-converter --model_path {}/model.npz --vocab_paths"),
        (["opus.npz", "decoder.yml"], "", "ct2-opus-mt-converter --model_dir {} --out"),
    ],
)
def test_a_raw_checkpoint_gets_the_command_that_converts_it(configure, tmp_path, files, given, command):
    folder = tmp_path / "my run"
    folder.mkdir()
    for name in files:
        (folder / name).touch()
    with pytest.raises(InputError) as refusal:
        plan(configure(parent=folder / given), tmp_path / "results")
    [_, line] = str(refusal.value).splitlines()
    assert command.format(folder, folder) in " ".join(shlex.split(line))
    assert all("my run" in word for word in shlex.split(line) if word.startswith("/"))


def test_other_files_of_torchs_are_no_raw_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("t5-small-optimizer.pt", "config.json"):
        (tmp_path / name).touch()
    assert model_files("t5-small") == {}
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        model_files(str(tmp_path))
