import errno
import json
import shutil
from functools import partialmethod
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedModel

from regraft.base.step_folder import STATS
from regraft.base.storage import files_in
from regraft.models.graft.blends import by_spelling, unspellable
from regraft.models.io import load_model, save_model
from regraft.steps.parent import make_parent
from regraft.steps.stats import is_new_network
from regraft.vocabulary.hf_tokenizer import read_vocabulary
from runs import read_record
from tiny import shard
from toy import LEXICON, toy_pairs, write_lines


def load(folder):
    return AutoModelForSeq2SeqLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


def tables(model):
    return [model.encoder.embed_tokens.weight, model.decoder.embed_tokens.weight, model.lm_head.weight]


@pytest.mark.parametrize("languages", [(), ("data.source_lang=el", "data.target_lang=en")], ids=["target", "source"])
def test_align_starts_a_word_at_its_translation_whichever_side_is_new(run_shared, parents, languages):
    folder = run_shared("remap", *languages, parent=parents["flan"])["remap"]
    (parent, old), (child, new) = load(parents["flan"]), load(folder / "model")
    for before, after in zip(tables(parent), tables(child), strict=True):
        for english, greek in LEXICON.items():
            row = after[new.convert_tokens_to_ids(f"▁{greek}")]
            assert old.convert_ids_to_tokens(int(torch.cosine_similarity(before, row[None]).argmax())) == f"▁{english}"


def test_each_init_gives_the_rows_that_it_names(run_shared, parents, tmp_path):
    data = write_lines(tmp_path / "a", [(source, f"dogfox {source} dogfoxes") for source, _ in toy_pairs(100)])
    parent, old = load(parents["t5"])
    rows = parent.shared.weight[: len(old)]

    def remap(*overrides):
        """Return all new rows, and the row of one new word."""
        child, new = load(run_shared("remap", *overrides, train=data)["remap"] / "model")
        added = [index for piece, index in new.get_vocab().items() if piece not in old.get_vocab()]
        return child.shared.weight[sorted(added)], child.shared.weight[new.get_vocab()["▁dogfox"]]

    spelling = old("dogfox", add_special_tokens=False).input_ids
    torch.testing.assert_close(remap("remap.init=subword")[1], rows[spelling].mean(dim=0))
    torch.testing.assert_close(remap("remap.init=mean")[1], rows.mean(dim=0))
    assert not remap("remap.init=zeros")[0].any()
    drawn = remap("remap.init=random")[0]
    assert drawn.std().item() == pytest.approx(rows.std().item(), rel=0.05)
    assert not torch.equal(drawn, remap("remap.init=random", "seed=2")[0])


GEORGIAN = str.maketrans("abcdefghijklmnopqrstuvwxyz", "აბგდევზთიკლმნოპჟრსტუფქღყშჩ")


def rows_of_words(folder, words):
    child, tokenizer = load(folder / "model")
    return child.shared.weight[tokenizer.convert_tokens_to_ids([f"▁{word}" for word in words])]


@pytest.mark.parametrize("kind", ["t5", "mt5"], ids=["as unknown", "as bytes"])
def test_words_in_a_script_that_the_parent_lacks_each_borrow_a_row_of_their_own(run_shared, parents, kind):
    rows = rows_of_words(run_shared("remap", "remap.init=subword", parent=parents[kind])["remap"], LEXICON.values())
    parent, old = load(parents[kind])
    lenders = [int((parent.shared.weight == row).all(dim=1).nonzero()) for row in rows]
    assert len(set(lenders)) == len(LEXICON)
    assert all(piece.startswith("▁") for piece in old.convert_ids_to_tokens(lenders))


@pytest.mark.parametrize("kind", ["t5", "mt5"], ids=["as unknown", "as bytes"])
def test_align_pairs_the_words_where_the_parent_can_read_neither_side(run_shared, parents, tmp_path, kind):
    data = write_lines(tmp_path / "a", [(source.translate(GEORGIAN), target) for source, target in toy_pairs(400)])
    folder = run_shared("remap", train=data, parent=parents[kind])["remap"]
    sources = rows_of_words(folder, [word.translate(GEORGIAN) for word in LEXICON])
    similarities = torch.cosine_similarity(sources[None], rows_of_words(folder, LEXICON.values())[:, None], dim=2)
    assert similarities.argmax(dim=1).tolist() == list(range(len(LEXICON)))


@pytest.mark.parametrize(
    ("piece", "expected"), [("▁ψω", True), ("ψ", True), ("ों", True), ("▁ψx", False), ("{", False), ("<0xCE>", False)]
)
def test_which_pieces_cannot_be_spelt(parents, piece, expected):
    assert bool(unspellable({0: piece}, read_vocabulary(parents["t5"]).sides["target"])) == expected


def test_stray_letters_borrow_nothing(run_shared, tmp_path):
    data = write_lines(tmp_path / "a", [(source, f"dogfox {source} ψ") for source, _ in toy_pairs(100)])
    stats = read_record(run_shared("remap", "remap.init=subword", train=data)["remap"] / "stats.json")
    assert stats["tables"]["joint"]["origins"].keys() == {"parent", "subword", "mean"}


def test_a_piece_from_inside_a_word_is_spelt_without_a_space(parents):
    parent = read_vocabulary(parents["t5"]).sides["target"]
    ids = parent.ids
    assert by_spelling({7: "xz", 8: "ψψ", 9: "<0x78>"}, parent) == {7: {ids["x"]: 0.5, ids["z"]: 0.5}}


def test_a_child_can_be_a_parent(run_shared):
    first = run_shared("train", "train.max_steps=1", "parent.prefix=old: ")["train"] / "model"
    for mode in ("keep", "merge"):
        second = run_shared("remap", f"vocab.mode={mode}", parent=first)["remap"] / "model"
        (_, old), (child, new) = load(first), load(second)
        assert new("γάτα  </s> 猫").input_ids == old("γάτα  </s> 猫").input_ids
        assert child.config.prefix == "old: "


WEIGHTS = Path("model", "model.safetensors")


def test_a_parent_in_shards_gives_the_same_child(run_steps, run_shared, parents, tmp_path):
    expected = (run_shared("remap", parent=parents["flan"])["remap"] / WEIGHTS).read_bytes()
    sharded = shard(shutil.copytree(parents["flan"], tmp_path / "sharded"))
    assert (run_steps("remap", parent=sharded)["remap"] / WEIGHTS).read_bytes() == expected


def test_a_parent_step_that_was_stored_in_shards_is_not_a_new_network(run_steps, run_shared, parents):
    expected = (run_shared("remap", parent=parents["flan"])["remap"] / WEIGHTS).read_bytes()
    stored = run_steps("parent", parent=parents["flan"])["parent"]
    shard(stored / "model")
    STATS.write(stored, STATS.read(stored) | {"outputs": [f"model/{name}" for name in files_in(stored / "model")]})
    folders = run_steps("remap", parent=parents["flan"])
    assert not (folders["parent"] / WEIGHTS).exists(), "the parent step did not run again"
    assert (folders["remap"] / WEIGHTS).read_bytes() == expected


def test_a_model_over_the_shard_size_is_saved_in_one_file(parents, tmp_path, monkeypatch):
    with_small_shards = partialmethod(PreTrainedModel.save_pretrained, max_shard_size="100KB")
    monkeypatch.setattr(PreTrainedModel, "save_pretrained", with_small_shards)
    save_model(load_model(parents["flan"]), tmp_path)
    assert [path.name for path in tmp_path.glob("model*")] == ["model.safetensors"]


@pytest.fixture
def finished_experiment(run_shared):
    """Finish the experiment `first` on a new network, and return the folders of its steps."""
    settings = "train.max_steps=1", "data.test_size=2", "evaluate.max_length=4", "export.enabled=false"
    return run_shared("report", "name=first", "parent=scratch_tiny", *settings, parent=None)


def parent_from_steps(folders, out):
    """Run the parent step as it runs when the parent experiment is part of the same run."""
    out.mkdir()
    STATS.write(out, make_parent(out, out, **{step: folders[step] for step in ("train", "parent", "corpus")}))
    return out


def test_a_trained_new_network_is_no_longer_new(finished_experiment, tmp_path):
    assert is_new_network(finished_experiment["parent"])
    assert not is_new_network(parent_from_steps(finished_experiment, tmp_path / "parent"))


def test_another_experiments_weights_are_linked_and_not_stored_twice(run_shared, finished_experiment, tmp_path):
    trained = finished_experiment["train"] / WEIGHTS
    assert (parent_from_steps(finished_experiment, tmp_path / "parent") / WEIGHTS).samefile(trained)
    assert (run_shared("parent", "parent.experiment=first", parent=None)["parent"] / WEIGHTS).samefile(trained)


def test_the_copy_stays_where_linking_fails(finished_experiment, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    copy = parent_from_steps(finished_experiment, tmp_path / "parent") / WEIGHTS
    trained = finished_experiment["train"] / WEIGHTS
    assert not copy.samefile(trained)
    assert copy.read_bytes() == trained.read_bytes()


def test_a_finished_model_that_the_user_edited_is_not_replaced_by_the_trained_one(
    run_steps, finished_experiment, tmp_path
):
    train, results = finished_experiment["train"], tmp_path / "copied"
    shutil.copytree(train.parents[2] / "experiments", results / "experiments")
    shutil.copytree(train, results / "steps" / "train" / train.name)
    edited = results / "experiments" / "first" / WEIGHTS
    save_file({name: tensor + 1 for name, tensor in load_file(edited).items()}, edited, metadata={"format": "pt"})
    copy = run_steps("parent", parent=edited.parent)["parent"] / WEIGHTS
    assert copy.read_bytes() == edited.read_bytes()
    assert copy.stat().st_nlink == 1


def test_a_users_model_is_copied_and_never_linked(run_steps, finished_experiment, tmp_path):
    users = shutil.copytree(finished_experiment["train"] / "model", tmp_path / "users" / "model").parent
    copy = run_steps("parent", parent=users / "model")["parent"] / WEIGHTS
    assert copy.read_bytes() == (users / WEIGHTS).read_bytes()
    assert copy.stat().st_nlink == 1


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
        (lambda folder: drop_decoder(folder / "model.safetensors"), "Give the whole model"),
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
