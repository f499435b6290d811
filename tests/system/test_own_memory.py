"""A child's own memory, from the corpus to the command line, and the lessons that a run chooses."""

import json
import shutil

import pytest

from regraft.base.step_folder import STATS
from regraft.cli import main
from regraft.corpus.store import read_pairs
from regraft.realtext.memory import own_memory
from regraft.realtext.notation import STAND_IN_PIECES
from regraft.reports.about import taught_kinds
from regraft.translate import InputError, Translator
from regraft.vocabulary.hf_tokenizer import load_tokenizer
from runs import read_record
from stock import lines
from toy import toy_pairs, write_lines

UNTRAINED = "train.max_steps=0", "evaluate.max_length=8", "export.enabled=false"


@pytest.fixture
def run(run_shared):
    folders = run_shared("report", *UNTRAINED, "name=remembers")
    experiment = folders["report"].parents[2] / "experiments" / "remembers"
    return experiment, list(read_pairs(folders["corpus"] / "train.jsonl"))


def test_every_pair_comes_back_but_no_test_pair_is_scored_from_the_memory(run):
    experiment, pairs = run
    translator = Translator(experiment)
    assert translator.translate([pair.source for pair in pairs]) == [pair.target for pair in pairs]
    assert translator.translate(lines(experiment / "test.src")) == lines(experiment / "test.ref")
    assert read_record(experiment / "metrics.json")["test"]["delivered"]["exact_match"] == 0
    bands = read_record(experiment / "metrics.json")["test"]["delivered"]["bands"]
    assert sum(band["sentences"] for band in bands) == len(lines(experiment / "test.matches")) > bands[0]["sentences"]


def test_the_models_folder_holds_no_sentence_and_translates_alone(run, tmp_path):
    experiment, pairs = run
    source, target = max(pairs, key=lambda pair: len(pair.source))
    alone = shutil.copytree(experiment / "model", tmp_path / "model")
    assert not any(target.encode() in path.read_bytes() for path in alone.iterdir())
    for translator in Translator(alone), Translator(experiment, memory=False):
        assert not translator.translate_checked([source])[0].match


def test_later_files_win_and_the_summary_counts_the_matches(run, tmp_path, capsys):
    experiment, (first, second, third, *_) = run
    (tmp_path / "old.tsv").write_text(f"en\tel\n{first.source}\told\n{second.source}\told\n")
    (tmp_path / "new.po").write_text(f'msgid "{second.source}"\nmsgstr "new"\n')
    (tmp_path / "in.txt").write_text(f"{first.source}\n{second.source}\n{third.source}\n")
    memory = [f"--memory={tmp_path / name}" for name in ("old.tsv", "new.po")]
    assert main(["translate", str(experiment), str(tmp_path / "in.txt"), *memory]) == 0
    output, summary = capsys.readouterr()
    assert output == f"old\nnew\n{third.target}\n" and "from the memory: 3 exact" in summary
    assert main(["translate", str(experiment), str(tmp_path / "in.txt"), *memory, f"-o{tmp_path / 'old.tsv'}"]) == 2
    assert "the memory" in capsys.readouterr().err


def test_evaluate_hides_the_pairs_that_it_scores(run, tmp_path, capsys):
    experiment, _ = run
    scored = write_lines(tmp_path / "scored", [("a quite new text", "νέο κείμενο")])
    assert main(["evaluate", str(experiment), str(scored), "--delivered", "--json", f"--memory={scored}"]) == 0
    assert json.loads(capsys.readouterr().out)["exact_match"] == 0


def test_a_damaged_memory_is_refused_with_a_remedy(run, tmp_path):
    experiment = shutil.copytree(run[0], tmp_path / "copy")
    (experiment / "memory" / "0" / "words.npy").write_bytes(b"")
    with pytest.raises(InputError, match="memory is damaged"):
        Translator(experiment)


def test_the_memory_has_what_training_drops_as_a_duplicate_or_a_copy(run_steps, tmp_path):
    messages = [("", *pair) for pair in toy_pairs(40)]
    messages += [("", "Open", "Άνοιγμα"), ("", "OPEN", "ΆΝΟΙΓΜΑ"), ("state", "Open", "Ανοιχτό"), ("", "PDF", "PDF")]
    entries = (f'msgctxt "{context}"\nmsgid "{source}"\nmsgstr "{target}"\n\n' for context, source, target in messages)
    (train := tmp_path / "el.po").write_text("".join(entries))
    held_out = {
        split: write_lines(tmp_path / split, toy_pairs(3, seed)) for seed, split in enumerate(["dev", "test"], 8)
    }
    memory = own_memory(run_steps("corpus", train=train, **held_out)["corpus"], ["en", "el"], None)
    assert [memory.exact(source, context).target for context, source, _ in messages[-4:]] == [
        target for *_, target in messages[-4:]
    ]


def test_a_corpus_of_some_size_is_taught_all_lessons_with_pieces_of_its_own(run_steps, tmp_path):
    def with_rarer_words(row, side):
        return " ".join(word + "abcdef"[row % 6] for word in side.split())

    pairs = [[with_rarer_words(row, side) for side in pair] for row, pair in enumerate(toy_pairs(1600))]
    folders = run_steps("tokenize", train=write_lines(tmp_path / "large", pairs))
    choices, changed = STATS.read(folders["vocab"])["choices"], STATS.read(folders["tokenize"])["train"]["augmented"]
    assert all(
        choices[f"augment.{kind}"]["value"] and changed[kind] > 100 for kind in ("placeholders", "terms", "matches")
    )
    tokenizer = load_tokenizer(folders["vocab"] / "tokenizer")
    assert all(piece in tokenizer.tokenize(f"dog {piece}") for piece in STAND_IN_PIECES)


def test_a_small_corpus_is_taught_only_what_is_asked_for(run_shared):
    folders = run_shared("tokenize", "augment.terms=0.5")
    choices = {key: choice["value"] for key, choice in STATS.read(folders["vocab"])["choices"].items()}
    assert choices["augment.placeholders"] == choices["augment.matches"] == 0
    assert choices.keys().isdisjoint({"augment.terms", "vocab.extra_tokens"})
    assert list(STATS.read(folders["tokenize"])["train"]["augmented"]) == ["terms"]


@pytest.mark.parametrize(("mode", "taught"), [("keep", ["terms"]), ("replace", [])])
def test_a_child_keeps_its_parents_lessons_with_its_vocabulary(run, run_steps, tmp_path, mode, taught):
    parent = shutil.copytree(run[0] / "model", tmp_path / "parent")
    (parent / "regraft.json").write_text(json.dumps({"format": 1, "directions": [], "taught": ["terms"]}))
    folders = run_steps("train", *UNTRAINED, f"vocab.mode={mode}", "baselines.parent=false", parent=parent)
    assert taught_kinds(folders["tokenize"], folders["train"]) == taught
