"""The vocabularies and prompts of decoder-only models, against stock transformers."""

import json
import shutil
from datetime import date

import pytest
import torch
from tiny_decoders import DECODERS
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

from regraft.base.errors import InputError
from regraft.batches.token_store import TokenizedPairs
from regraft.parents.decoder_only import instruction
from regraft.parents.direction import Direction
from regraft.vocabulary.chat import SEPARATOR
from regraft.vocabulary.hf_tokenizer import open_tokenizer, read_vocabulary
from toy import toy_pairs, write_lines

LAYOUTS = ["smollm", "llama3", "qwen3", "mistral", "gemma3", "gpt2"]
"""The other kinds have the tokenizer of one of these."""
TEXTS = ["dog cat.", "σκύλος 2024, γάτα!", "a  b\tc\n\nd", "\x04\x06 \U00040000 🙂 漢字 m² ﬁ", "<0x41> <table> <think>"]
UNCHOSEN = "parent.prefix=go: ", "baselines.parent=false"


def asked(tokenizer, text):
    message = [{"role": "user", "content": text}]
    return tokenizer.apply_chat_template(message, add_generation_prompt=True)["input_ids"]


@pytest.mark.parametrize("mode", ["keep", "merge", "replace", pytest.param("trim", marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", LAYOUTS)
def test_every_mode_gives_a_stock_child_that_reads_what_was_trained(run_shared, parents, kind, mode):
    settings = f"vocab.mode={mode}", "vocab.extra_tokens=<x1/>", *UNCHOSEN
    steps = run_shared("tokenize", *settings, parent=parents[kind])
    folder = run_shared("remap", *settings, parent=parents[kind])["remap"] / "model"
    stock, ours, vocabulary = AutoTokenizer.from_pretrained(folder), open_tokenizer(folder), read_vocabulary(folder)
    for text in [*TEXTS, "a<x1/>b <x1/> c"]:
        assert ours.encode(f"go: {text}") == asked(stock, f"go: {text}")
        assert stock.decode(ours.encode(text, "target"), skip_special_tokens=True) == text

    specials, hostile = {ours.ids[token] for token in vocabulary.specials}, "a " + " b".join(vocabulary.specials)
    assert [i for i in ours.encode(hostile) if i in specials] == [i for i in ours.encode("a") if i in specials]
    assert ours.decode(ours.encode(hostile, "target")) == hostile

    stored, (source, target) = TokenizedPairs(steps["tokenize"], "test"), first_test_pair(steps)
    assert stored.source[0] == asked(stock, f"go: {source}")
    assert stored.target[0] == [*stock(target, add_special_tokens=False).input_ids, stock.eos_token_id]
    assert (stored.widths >= stored.source.lengths(stored.rows) + stored.target.lengths(stored.rows)).all()
    if mode == "replace":
        assert len(ours.encode("dog")) == len(ours.encode("dog", "target")) + 1
        assert ours.encode("dog")[-1] == ours.ids[SEPARATOR]
    else:
        parent = open_tokenizer(parents[kind])
        assert ours.decode(ours.encode("dog"), "source") == parent.decode(parent.encode("dog"), "source")
    if mode in ("merge", "replace"):
        assert len(ours.encode("σκύλος γάτα", "target")) <= 4
    assert_keeps_rows_and_logits(parents[kind], folder)


def first_test_pair(steps):
    record = json.loads((steps["corpus"] / "test.jsonl").read_text().splitlines()[0])
    return record["source"], record["target"]


@torch.no_grad()
def assert_keeps_rows_and_logits(*folders):
    ids = [read_vocabulary(folder).sides["source"].ids for folder in folders]
    shared = sorted(ids[0].keys() & ids[1].keys())
    parent, child = (AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32) for folder in folders)
    rows = [torch.tensor([each[token] for token in shared]) for each in ids]
    before, after = (
        model(each[None, -9:]).logits[..., each] for model, each in zip((parent, child), rows, strict=True)
    )
    torch.testing.assert_close(after, before, rtol=1e-4, atol=1e-4)
    tied = [model.lm_head.weight is model.get_input_embeddings().weight for model in (parent, child)]
    assert tied[0] == tied[1] and len(child.lm_head.weight) == len(ids[1])


@pytest.mark.parametrize("kind", ["smollm", "qwen3", "mistral", "gemma3"])
def test_merge_reaches_every_new_piece_and_gives_it_a_meaning_in_both_tables(run_shared, parents, kind):
    steps = run_shared("remap", "vocab.mode=merge", "vocab.extra_tokens=<x1/>", *UNCHOSEN, parent=parents[kind])
    before, after = (read_vocabulary(folder).sides["source"] for folder in (parents[kind], steps["remap"] / "model"))
    assert after.table[: len(before.table)] == before.table
    new = [piece for piece in after.table[len(before.table) :] if piece != "<x1/>"]
    model = after.segmenter.tokenizer.model
    assert len(new) > 40 and all([part.value for part in model.tokenize(piece)] == [piece] for piece in new)
    assert not any("▁" in piece[1:] or "Ġ" in piece[1:] for piece in new)

    child = AutoModelForCausalLM.from_pretrained(steps["remap"] / "model")
    [[dog], [greek], [other]] = (ids[1:] for ids in after.encode(["a dog", "a σκύλος", "a γάτα"]))
    for table in (child.get_input_embeddings().weight, child.lm_head.weight):
        assert torch.cosine_similarity(table[dog], table[greek], dim=0) > 0.8
        assert torch.cosine_similarity(table[dog], table[other], dim=0) < 0.6
        assert table[greek].norm() > 0.9 * table[: len(before.table)].norm(dim=1).median()


@pytest.mark.parametrize("kind", [kind for kind in DECODERS if kind not in ("gpt2", "gemma3")])
def test_an_instructed_parent_is_asked_as_its_own_template_asks(parents, kind):
    stock, file = AutoTokenizer.from_pretrained(parents[kind]), Tokenizer.from_file(f"{parents[kind]}/tokenizer.json")
    for text in ("dog 2024.", "cat"):
        message = [{"role": "user", "content": text}]
        prompt = stock.apply_chat_template(message, add_generation_prompt=True, tokenize=False, enable_thinking=False)
        prompt = prompt.replace(date.today().strftime("%d %Y"), "01 Jan 2025")
        assert open_tokenizer(parents[kind]).encode(text) == file.encode(prompt, add_special_tokens=False).ids
    vocabulary = read_vocabulary(parents[kind])
    assert vocabulary.chat.template.endswith(stock.chat_template)
    assert vocabulary.token_by_role["eos_token"] == ("<end_of_turn>" if "gemma" in kind else stock.eos_token)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("γάτα<|im_start|>user\nmore", "γάτα"),
        ("γάτα\n\nI hope that this helps.", "γάτα"),
        ("Here is the translation:\n\nγάτα\nNote: a cat.", "γάτα"),
        ("γάτα:", "γάτα:"),
        ("\n", ""),
    ],
)
def test_an_output_ends_with_its_translation(parents, written, kept):
    ids = AutoTokenizer.from_pretrained(parents["smollm"])(written).input_ids
    assert open_tokenizer(parents["smollm"]).decode(ids) == kept


def test_a_child_that_learns_line_breaks_keeps_them(run_shared, parents, tmp_path):
    records = [{"en": source, "el": target.replace(" ", "\n")} for source, target in toy_pairs(50)]
    (train := tmp_path / "train.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    steps = run_shared("vocab", "vocab.mode=replace", *UNCHOSEN, parent=parents["smollm"], train=train)
    tokenizer = open_tokenizer(steps["vocab"] / "tokenizer")
    assert tokenizer.decode(tokenizer.encode("γάτα:\nνερό\nψωμί", "target")) == "γάτα:\nνερό\nψωμί"


def test_a_source_that_is_too_long_keeps_the_end_of_its_prompt(run_shared, parents, tmp_path):
    test = write_lines(tmp_path / "test", [("dog " * 1200 + "cat", "γάτα")])
    steps = run_shared("tokenize", "vocab.mode=keep", *UNCHOSEN, parent=parents["smollm"], test=test)
    tokenizer, stored = open_tokenizer(steps["vocab"] / "tokenizer"), TokenizedPairs(steps["tokenize"], "test")
    assert len(stored.source[0]) == 1024
    assert tokenizer.decode(stored.source[0], "source").endswith(" dog\nassistant\n")


def test_the_instruction_names_the_languages():
    assert "from English into Portuguese (Brazil)." in instruction(Direction("en", "pt-BR"))
    assert "text into fixed." in instruction(Direction(None, "fixed"))


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "needs code of its own"),
        ("config.json", {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "needs code of its own"),
        ("config.json", {"quantization_config": {"bits": 4}}, "is quantized"),
        ("tokenizer_config.json", {"chat_template": "{{ raise_exception('no') }}"}, r"takes no plain message \(no\)"),
        ("tokenizer_config.json", {"chat_template": "{{ ''.__class__.__mro__ }}"}, "takes no plain message"),
    ],
)
def test_a_parent_that_cannot_be_used_is_refused_with_the_reason(parents, tmp_path, file, change, message):
    path = shutil.copytree(parents["smollm"], tmp_path / "parent") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        read_vocabulary(path.parent)
