import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from regraft.models.graft.blends import by_spelling, unspellable
from regraft.vocabulary.hf_tokenizer import read_vocabulary
from runs import read_record
from toy import LEXICON, toy_pairs, write_lines


def load(folder):
    return AutoModelForSeq2SeqLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


def tables(model):
    return [model.encoder.embed_tokens.weight, model.decoder.embed_tokens.weight, model.lm_head.weight]


@pytest.mark.parametrize("languages", [(), ("data.source_lang=el", "data.target_lang=en")], ids=["target", "source"])
def test_align_starts_a_word_at_its_translation_whichever_side_is_new(run_steps, parents, languages):
    folder = run_steps("remap", *languages, parent=parents["flan"])["remap"]
    (parent, old), (child, new) = load(parents["flan"]), load(folder / "model")
    for before, after in zip(tables(parent), tables(child), strict=True):
        for english, greek in LEXICON.items():
            row = after[new.convert_tokens_to_ids(f"▁{greek}")]
            assert old.convert_ids_to_tokens(int(torch.cosine_similarity(before, row[None]).argmax())) == f"▁{english}"


def test_each_init_gives_the_rows_that_it_names(run_steps, parents, tmp_path):
    data = write_lines(tmp_path / "a", [(source, f"dogfox {source} dogfoxes") for source, _ in toy_pairs(100)])
    parent, old = load(parents["t5"])
    rows = parent.shared.weight[: len(old)]

    def table(*overrides):
        child, new = load(run_steps("remap", *overrides, train=data)["remap"] / "model")
        added = [index for piece, index in new.get_vocab().items() if piece not in old.get_vocab()]
        return child.shared.weight[sorted(added)], child.shared.weight[new.get_vocab()["▁dogfox"]]

    spelling = old("dogfox", add_special_tokens=False).input_ids
    torch.testing.assert_close(table("remap.init=subword")[1], rows[spelling].mean(dim=0))
    torch.testing.assert_close(table("remap.init=mean")[1], rows.mean(dim=0))
    assert not table("remap.init=zeros")[0].any()
    drawn = table("remap.init=random")[0]
    assert drawn.std().item() == pytest.approx(rows.std().item(), rel=0.05)
    assert not torch.equal(drawn, table("remap.init=random", "seed=2")[0])


GEORGIAN = str.maketrans("abcdefghijklmnopqrstuvwxyz", "აბგდევზთიკლმნოპჟრსტუფქღყშჩ")


def rows_of_words(folder, words):
    child, tokenizer = load(folder / "model")
    return child.shared.weight[tokenizer.convert_tokens_to_ids([f"▁{word}" for word in words])]


@pytest.mark.parametrize("kind", ["t5", "mt5"], ids=["as unknown", "as bytes"])
def test_words_in_a_script_that_the_parent_lacks_each_borrow_a_row_of_their_own(run_steps, parents, kind):
    rows = rows_of_words(run_steps("remap", "remap.init=subword", parent=parents[kind])["remap"], LEXICON.values())
    parent, old = load(parents[kind])
    lenders = [int((parent.shared.weight == row).all(dim=1).nonzero()) for row in rows]
    assert len(set(lenders)) == len(LEXICON)
    assert all(piece.startswith("▁") for piece in old.convert_ids_to_tokens(lenders))


@pytest.mark.parametrize("kind", ["t5", "mt5"], ids=["as unknown", "as bytes"])
def test_align_pairs_the_words_where_the_parent_can_read_neither_side(run_steps, parents, tmp_path, kind):
    data = write_lines(tmp_path / "a", [(source.translate(GEORGIAN), target) for source, target in toy_pairs(400)])
    folder = run_steps("remap", train=data, parent=parents[kind])["remap"]
    sources = rows_of_words(folder, [word.translate(GEORGIAN) for word in LEXICON])
    similarities = torch.cosine_similarity(sources[None], rows_of_words(folder, LEXICON.values())[:, None], dim=2)
    assert similarities.argmax(dim=1).tolist() == list(range(len(LEXICON)))


@pytest.mark.parametrize(
    ("piece", "expected"), [("▁ψω", True), ("ψ", True), ("ों", True), ("▁ψx", False), ("{", False), ("<0xCE>", False)]
)
def test_which_pieces_cannot_be_spelt(parents, piece, expected):
    assert bool(unspellable({0: piece}, read_vocabulary(parents["t5"]).sides["target"])) == expected


def test_stray_letters_borrow_nothing(run_steps, tmp_path):
    data = write_lines(tmp_path / "a", [(source, f"dogfox {source} ψ") for source, _ in toy_pairs(100)])
    stats = read_record(run_steps("remap", "remap.init=subword", train=data)["remap"] / "stats.json")
    assert stats["tables"]["joint"]["origins"].keys() == {"parent", "subword", "mean"}


def test_a_piece_from_inside_a_word_is_spelt_without_a_space(parents):
    parent = read_vocabulary(parents["t5"]).sides["target"]
    ids = parent.ids
    assert by_spelling({7: "xz", 8: "ψψ", 9: "<0x78>"}, parent) == {7: {ids["x"]: 0.5, ids["z"]: 0.5}}


def test_a_child_can_be_a_parent(run_steps):
    first = run_steps("train", "train.max_steps=1", "parent.prefix=old: ")["train"] / "model"
    for mode in ("keep", "merge"):
        second = run_steps("remap", f"vocab.mode={mode}", parent=first)["remap"] / "model"
        (_, old), (child, new) = load(first), load(second)
        assert new("γάτα  </s> 猫").input_ids == old("γάτα  </s> 猫").input_ids
        assert child.config.prefix == ""


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def add_tokens(folder, count):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens([f"new{index}" for index in range(count)])
    tokenizer.save_pretrained(folder)


def drop_decoder(path):
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items() if "decoder" not in name}
    save_file(tensors, path, metadata={"format": "pt"})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: edit_json(folder / "config.json", vocab_size=999), "config.json asks for (999, 64)"),
        (lambda folder: add_tokens(folder, 9), "Use the tokenizer that the model"),
        (lambda folder: drop_decoder(folder / "model.safetensors"), "Give a whole encoder-decoder"),
        (lambda folder: (folder / "model.safetensors").write_text("a pointer, not the weights"), "does not load"),
    ],
)
def test_a_parent_whose_parts_do_not_fit_is_refused(run_steps, parents, tmp_path, capsys, damage, message):
    damage(shutil.copytree(parents["t5"], tmp_path / "parent"))
    with pytest.raises(SystemExit):
        run_steps("parent", parent=tmp_path / "parent")
    error = capsys.readouterr().err
    assert message in error
    assert "Traceback" not in error


def test_loading_a_pickle_runs_none_of_its_code(run_steps, parents, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    parent = shutil.copytree(parents["mt5"], tmp_path / "parent")
    torch.save({"shared.weight": Touch()}, parent / "pytorch_model.bin")
    with pytest.raises(SystemExit):
        run_steps("parent", parent=parent)
    assert not (tmp_path / "ran").exists()
