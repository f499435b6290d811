"""The user's own tokens: `vocab.file`, `vocab.extra_tokens` and `regraft update-vocab`."""

import re
import shutil

import pytest
import sentencepiece
import torch
from transformers import AutoTokenizer

from regraft.base.errors import InputError
from regraft.cli import main
from regraft.vocabulary.user_files import read_tokens
from stock import assert_shares_rows_and_logits, lines, load, load_parent
from tiny import KINDS, shard, train_spm
from toy import toy_pairs

TEXTS = [text for pair in toy_pairs(100) for text in pair]


def write_spm(path, **options):
    path.write_bytes(train_spm(TEXTS, **{"vocab_size": 90} | options)[0])
    return path


def write_list(path, tokens):
    path.write_bytes("".join(f"{token}\n" for token in tokens).encode())
    return path


def update(model, output, **flags):
    arguments = [f"--{name}={value}" for name, value in flags.items()]
    return main(["update-vocab", f"--model_dir={model}", f"--output_dir={output}", *arguments])


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize("kind", ["t5", "marian", "nllb", "bart"])
def test_a_users_model_splits_text_as_sentencepiece_does(run_shared, parents, tmp_path, kind, model_type):
    file = write_spm(tmp_path / "own.model", model_type=model_type)
    folder = run_shared("remap", f"vocab.file={file}", parent=parents[kind])["remap"] / "model"
    tokenizer, reference = AutoTokenizer.from_pretrained(folder), sentencepiece.SentencePieceProcessor(str(file))
    texts = [*TEXTS, "  ｄog   γάτα "]
    assert [tokenizer.tokenize(text) for text in texts] == reference.encode(texts, out_type=str)
    (parent, old, _), (child, new, _) = load_parent(parents[kind]), load(folder)
    space = "Ġ" if kind == "bart" else "▁"
    assert torch.equal(child.lm_head.weight[new["▁"]], parent.lm_head.weight[old[space]])


@pytest.mark.parametrize("mode", ["replace", "merge"])
@pytest.mark.parametrize("kind", ["t5", "m2m100", "bart"])
def test_listed_words_are_whole_and_others_are_spelt(run_shared, parents, tmp_path, kind, mode):
    file = write_list(tmp_path / "words.txt", ["<blank>", "<s>", "</s>", "γάτα 17", "dog\t4", "."])
    folder = run_shared("remap", f"vocab.file={file}", f"vocab.mode={mode}", parent=parents[kind])["remap"] / "model"
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert len(tokenizer.tokenize("dog γάτα.")) == 3
    assert tokenizer.decode(tokenizer("νερό cat").input_ids, skip_special_tokens=True) == "νερό cat"


@pytest.mark.parametrize(("token", "message"), [("</s>", "a meaning of its own"), ("ｘ²", "cannot stay whole")])
def test_an_extra_token_that_cannot_work_is_refused(run_shared, capsys, token, message):
    with pytest.raises(SystemExit):
        run_shared("vocab", "vocab.mode=keep", f"vocab.extra_tokens={token}")
    assert message in capsys.readouterr().err


def test_separate_sides_take_a_file_each(run_shared, tmp_path):
    source, target = write_list(tmp_path / "en.txt", ["dog"]), write_spm(tmp_path / "el.model")
    settings = (
        "parent=scratch_tiny",
        "vocab.separate=true",
        f"vocab.source_file={source}",
        f"vocab.target_file={target}",
    )
    _, source_ids, target_ids = load(run_shared("remap", *settings, parent=None)["remap"] / "model")
    assert len(source_ids) == 3 + 256 + 2
    assert target_ids.keys() == {"</s>", "<unk>", "<pad>", *read_tokens(target)}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"one\ntwo words\n", "a.txt, line 2: 'two words' is not one token"),
        ("a.txt", b"\n<s>\n", "holds no tokens"),
        ("a.txt", b"\xe8\n", "line 1: not UTF-8"),
        ("a.model", b"one\ntwo\n", "not a unigram or BPE SentencePiece model"),
    ],
)
def test_a_broken_vocabulary_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=re.escape(message)):
        read_tokens(tmp_path / name)


@pytest.mark.parametrize("mode", ["merge", "replace"])
@pytest.mark.parametrize("kind", KINDS)
def test_update_vocab_moves_rows_by_token(parents, tmp_path, capsys, kind, mode):
    before = snapshot(parents[kind])
    _, old_source, old_target = load_parent(parents[kind])
    wanted = ["zebra", "o", "e", "d", "a", "okapi"]
    flags = {"src_vocab": old_source, "tgt_vocab": old_target, "new_src_vocab": wanted, "new_tgt_vocab": wanted}
    files = {flag: write_list(tmp_path / flag, tokens) for flag, tokens in flags.items()}
    assert update(parents[kind], tmp_path / "out", mode=mode, **files) == 0
    assert snapshot(parents[kind]) == before
    child = load(tmp_path / "out")
    assert_shares_rows_and_logits(load_parent(parents[kind]), child)

    model, source, _ = child
    listed = lines(tmp_path / "out" / ("src_vocab.txt" if kind == "marian_separate" else "vocab.txt"))
    assert listed == sorted(source, key=source.get)
    assert set(wanted) <= source.keys()
    assert ("w" in source) == (mode == "merge")
    kept = len(source.keys() & old_source)
    added, dropped = len(source) - kept, len(old_source) - kept
    assert f"kept {kept}, added {added}, dropped {dropped}" in capsys.readouterr().out.splitlines()[0]
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert model.generate(**tokenizer("dead", return_tensors="pt"), max_new_tokens=3).shape[1] > 1


@pytest.mark.parametrize("mode", ["merge", "replace"])
def test_update_vocab_takes_sentencepiece_models(parents, tmp_path, mode):
    files = {
        "src_vocab": parents["t5"] / "spiece.model",
        "new_src_vocab": write_spm(tmp_path / "own.model", vocab_size=200),
    }
    assert update(parents["t5"], tmp_path / "out", mode=mode, **files) == 0
    assert AutoTokenizer.from_pretrained(tmp_path / "out").tokenize("γάτα dog") == ["▁γάτα", "▁dog"]


def test_update_vocab_gives_the_same_weights_for_a_model_in_shards(parents, tmp_path):
    sharded = shard(shutil.copytree(parents["flan"], tmp_path / "sharded"))
    tokens = write_list(tmp_path / "new.txt", ["zebra", "okapi"])
    for name, model in {"from_one_file": parents["flan"], "from_shards": sharded}.items():
        assert update(model, tmp_path / name, new_src_vocab=tokens) == 0
    assert snapshot(tmp_path / "from_shards") == snapshot(tmp_path / "from_one_file")


def test_update_vocab_refuses_what_does_not_fit(parents, tmp_path, capsys):
    def refusal(model, output, **flags):
        assert update(model, output, new_src_vocab=short, **flags) == 2
        assert not (tmp_path / "out").exists()
        return capsys.readouterr().err

    short, size = write_list(tmp_path / "short.txt", ["a", "b"]), len(load_parent(parents["t5"])[1])
    assert f"has 2 tokens, and the checkpoint has {size}" in refusal(parents["t5"], tmp_path / "out", src_vocab=short)
    for output in (parents["t5"], parents["t5"] / "inside", tmp_path):
        assert "a new or empty folder" in refusal(parents["t5"], output)
    (tmp_path / "ckpt-100.index").touch()
    assert "is a checkpoint of OpenNMT-tf" in refusal(tmp_path, tmp_path / "out")
