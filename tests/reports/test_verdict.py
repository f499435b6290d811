"""The sentences that end a run. Most tests change the figures of one finished experiment, and read what is said."""

import json
import shlex
import shutil
from dataclasses import replace

import pytest
import sacrebleu
from markdown_it import MarkdownIt

from regraft.config.command import as_overrides
from regraft.config.keys import by_dotted_key
from regraft.config.saving import plain
from regraft.config.sweeps import compose_sweep
from regraft.corpus.near_repeats import near_repeats
from regraft.inference.metrics import paired_test
from regraft.reports.comparison import leads, table
from regraft.reports.experiments import METRICS, Experiment
from regraft.reports.summary import summary
from regraft.reports.verdict import verdict
from stock import lines
from toy import toy_pairs, write_lines

QUICK = "train.max_steps=8", "evaluate.max_length=4", "export.enabled=false", "data.tag=<el>", "name=judged"
MARKUP = "<b>*a*</b> [b](c) `d` \x1b[2J"
TEST = [(f"{source} {MARKUP}", target) for source, target in toy_pairs(9, seed=3)] + [
    (f"{toy_pairs(400)[0][0]}!", "γάτα")
]
RISING, LEVEL, OVERFITTED = [5, 4, 3, 2.5, 2.4], [5, 3, 2.5, 2.5, 2.49], [5, 3, 2.5, 2.7, 2.9]
TRANSLATES = {"skill": "translates", "chrf": 57.0, "copying_chrf": 35.0, "sentences": 50}


@pytest.fixture
def finished(run_steps, once, tmp_path_factory):
    def run():
        folder = tmp_path_factory.mktemp("verdict")
        test = write_lines(folder / "test", TEST)
        run_steps("report", *QUICK, "baselines.parent=true", test=test, results=folder / "results")
        return folder / "results" / "experiments" / "judged"

    return once("verdict", run)


@pytest.fixture
def judge(finished, configure, tmp_path):
    """Return the verdict for a dev curve over 8 updates, after `edit` has changed the figures."""

    def judge(edit=lambda metrics: None, losses=RISING, chrfs=(), settings=QUICK, reference=None):
        folder = tmp_path / "experiments" / "judged"
        shutil.copytree(finished, folder, ignore=shutil.ignore_patterns("model"), dirs_exist_ok=True)
        if reference:
            (folder / "test.ref").write_text(f"{reference}\n" * len(TEST))
        curves = {"dev_loss": losses, "dev_chrf": chrfs}
        log = [{"step": 2 * at, name: value} for name, curve in curves.items() for at, value in enumerate(curve)]
        log = [entry for entry in log if None not in entry.values()]
        (folder / "log.jsonl").write_text("".join(f"{json.dumps(entry)}\n" for entry in log))
        experiment = Experiment(folder)
        experiment.metrics["train"] |= {"best_step": 8, "seconds": 400, "lr": 0.01, "start": None}
        experiment.metrics["against_parent"]["test"] = {"change": 5, "p": 0.001}
        assert experiment.sets  # read before their counts are changed
        edit(experiment.metrics)
        return verdict(experiment, dict(by_dotted_key(plain(configure(*settings)))), tmp_path)

    return judge


def config_of(entries):
    """Return the config that the last entry's command would run."""
    program, command, *overrides, flag, _ = shlex.split(entries[-1].splitlines()[1])
    assert (program, command, flag) == ("regraft", "run", "--results")
    [cfg] = compose_sweep(overrides)
    return cfg


def test_the_verdict_ends_the_output_and_heads_the_card(finished):
    entries, printed = METRICS.read(finished)["verdict"], summary(finished)
    assert all(entry.splitlines()[0] in printed for entry in entries)
    assert printed.endswith(entries[-1].splitlines()[1])
    assert "\x1b" not in printed
    card = MarkdownIt().render((finished / "model" / "README.md").read_text())
    assert card.index(entries[0]) < card.index("<h2>Parent")
    assert "[b](c)" in printed
    assert "[b](c)" not in card, "a shared model gives away no test sentence"
    assert str(finished.parents[2]) not in card


def test_copying_is_tested_without_the_tag_and_cut_outputs_are_listed(finished):
    metrics, (sources, references) = METRICS.read(finished), zip(*TEST, strict=True)
    outputs = lines(finished / "test.hyp")
    assert metrics["against_copying"]["test"] == {
        "change": metrics["test"]["chrf"] - sacrebleu.corpus_chrf(sources, [references]).score,
        "p": paired_test(sources, outputs, [references])["chrf"],
    }
    assert len(metrics["test"]["cut_lines"]) == metrics["test"]["outputs_cut"]
    assert metrics["near_repeats"] == {
        "lines": [10],
        "chrf_without": sacrebleu.corpus_chrf(outputs[:9], [references[:9]]).score,
    }


@pytest.mark.parametrize(
    ("change", "p", "finding", "detail"),
    [
        (3, 0.01, "is better than", "scores 48.2. A lead of 3.0 over that is unlikely to be chance (p = 0.010)."),
        (-4.1, 0.001, "is worse than", "scores 55.3. A loss of 4.1 against that is unlikely to be chance (p = 0.001)."),
        (3, 0.2, "is not clearly better than", "scores 48.2. A lead of 3.0 over that could be chance (p = 0.200)."),
        (0, 1, "is not clearly better than", "scores the same."),
    ],
)
def test_only_a_significant_change_counts(judge, change, p, finding, detail):
    def edit(metrics):
        metrics["test"]["chrf"] = 51.2
        metrics["against_parent"] = {"test": {"change": change, "p": p}, "dev": {"change": -9, "p": 0.001}}
        metrics["against_copying"]["test"] = {"change": -1, "p": 0.01}

    entries = judge(edit)
    assert entries[0] == f"The new model {finding} its parent, and worse than copying the source."
    assert entries[2].partition(" p is how often")[0].endswith(detail)
    assert "no sign that it translates" in entries[4]


def test_a_loss_on_a_further_set_is_in_the_headline(judge):
    entries = judge(lambda metrics: metrics["against_parent"].update({"test.old": {"change": -4, "p": 0.01}}))
    assert entries[0].endswith("It is worse than its parent on test.old.")
    assert "pairs of the kind on which it has lost" in entries[-1]


@pytest.mark.parametrize(
    ("figures", "settings", "reason"),
    [
        ({"parent": {}}, (), "new network"),
        ({"probe": TRANSLATES | {"skill": "none", "chrf": 9.0}}, (), "cannot translate this pair (chrF 9.0 on 50"),
        ({"probe": TRANSLATES}, ("baselines.parent=false",), "baselines.parent=false"),
        ({"probe": None}, (), "does not claim"),
    ],
)
def test_it_says_why_the_parent_has_no_score(judge, figures, settings, reason):
    assert reason in judge(lambda metrics: metrics.update(figures, against_parent={}), settings=settings)[2]


def test_each_caution_comes_only_where_it_fits(judge):
    def doubtful(metrics):
        metrics["corpus"]["test"]["split_off"] = True
        metrics["probe"] = TRANSLATES

    def sound(metrics):
        metrics["test"]["sentences"] = 1000

    for caution in ("test set is small", "split off the training", "at most one word", "what the model has lost"):
        assert [caution in " ".join(judge(edit)) for edit in (doubtful, sound)] == [True, False]


@pytest.mark.parametrize(
    ("losses", "chrfs", "meaning", "name"),
    [
        (RISING, (), "still improving", "judged-longer"),
        (OVERFITTED, [1, 10, 15, 20, 22], "still improving", "judged-longer"),
        (OVERFITTED, (), "by heart", "judged-more"),
        ([5, None, None, 2.5, 2.49], (), "stopped improving", "judged-more"),
        (LEVEL, (), "stopped improving", "judged-more"),
    ],
)
def test_the_next_step_follows_from_the_dev_curve(judge, losses, chrfs, meaning, name):
    entries = judge(losses=losses, chrfs=chrfs)
    assert meaning in entries[-1]
    cfg = config_of(entries)
    assert cfg.name == name
    if name == "judged-longer":
        assert (cfg.train.minutes, cfg.train.max_steps) == (20, None)
    else:
        assert [corpus.path for corpus in cfg.data.corpora.values()] == ["MORE_PAIRS.tsv"]


def test_several_trainings_are_lengthened_without_minutes(judge):
    assert config_of(judge(settings=[*QUICK, "tune.epochs=0.1"])).tune.epochs == 0.3

    def add_a_round(metrics):
        metrics["train_round1"], metrics["steps"]["train_round1"] = metrics["train"], "key"

    assert config_of(judge(add_a_round)).train.max_steps == 24


def test_a_training_that_did_harm_or_none_is_not_called_a_new_model(judge, configure):
    entries, asked = judge(lambda metrics: metrics["train"].update(best_step=0)), configure(*QUICK)
    assert "a model without any training" in entries[0]
    assert config_of(entries) == replace(asked, name="judged-gentler", train=replace(asked.train, lr=0.001))
    assert config_of(judge(lambda metrics: metrics["train"].update(best_step=0, steps=0))).train.max_steps is None


def test_a_replaced_vocabulary_that_lost_to_the_parent_is_taken_back(judge):
    def edit(metrics):
        metrics.update(probe=TRANSLATES, against_parent={"test": {"change": -4, "p": 0.01}})

    assert config_of(judge(edit, settings=[*QUICK, "vocab.mode=replace"])).vocab.mode is None


@pytest.mark.parametrize(
    ("reason", "is_advised"),
    [
        ("length ratio", True),
        ("duplicate", False),
        ("source in dev or test", False),
        ("in drop_lines", False),
        ("beyond data.train_size", False),
        ("weight 0", False),
    ],
)
def test_many_faulty_pairs_are_looked_at_first(judge, tmp_path, reason, is_advised):
    entries = judge(lambda metrics: metrics["corpus"]["corpora"]["train"].update(dropped={reason: 100}))
    assert entries[-1].endswith(f"less {tmp_path}/experiments/judged/dropped.jsonl") == is_advised


@pytest.mark.parametrize(("reference", "has_rule"), [("Διάλεξε ό,τι θέλεις.", True), ("選你喜歡的。", False)])
def test_the_rule_of_thumb_is_not_applied_to_a_script_in_which_chrf_runs_lower(judge, reference, has_rule):
    text = " ".join(judge(lambda m: m["against_copying"].update(test={"change": 5, "p": 0.001}), reference=reference))
    assert ("As a rule of thumb" in text, "chrF runs far lower" in text) == (has_rule, not has_rule)


@pytest.mark.parametrize(("sentences", "p"), [(1, 1.0), (5, 0.0625), (40, pytest.approx(0.001, abs=1e-5))])
def test_a_lead_on_very_few_sentences_could_be_chance(sentences, p):
    sources, references = zip(*toy_pairs(sentences), strict=True)
    assert paired_test(sources, references, [references])["chrf"] == p


def test_a_test_set_of_one_sentence_gets_no_range(judge):
    text = " ".join(judge(lambda metrics: metrics["test"].update(sentences=1)))
    assert "too small to say" in text
    assert "anywhere from" not in text


def test_p_is_explained_once_where_it_first_appears(judge):
    with_p = [entry for entry in judge() if "(p = " in entry]
    assert ["p is how often" in entry for entry in with_p] == [True, False]


@pytest.mark.parametrize("text", ["a, b: ", "${x} 'y' \"z\" \\", "[é]=#", "1e3", "null", ""])
def test_a_config_comes_back_from_its_overrides(configure, text):
    cfg = configure("train.clip_norm=null", "train.lr=1e-5", "train.freeze=['encoder.*']", "data.tests.old.path=a b")
    cfg.parent.prefix, cfg.data.train.tag, cfg.name = text, "<x>", "a+seed=1"
    assert compose_sweep(list(as_overrides(dict(by_dotted_key(plain(cfg)))))) == [cfg]


def test_a_near_repeat_differs_in_one_word_or_in_none():
    training = ["The file could not be opened", "Page 1 of 2", "Red car", "无法打开这个文件"]
    near = ["A file could not be opened", "the file could not be opened again.", "Page 7 of 9!", "无法保开这个文件"]
    others = ["A file could not be saved", "Red bus", "12", ""]
    assert near_repeats([*others, *near], [*training, "34"]) == [5, 6, 7, 8]


def test_seeds_stay_together_whatever_was_chosen_and_the_chosen_values_are_shown(finished, tmp_path):
    experiments = []
    for seed, rate in {1: 0.01, 2: 0.003}.items():
        one = Experiment(finished, f"seed={seed}")
        one.settings |= {"seed": seed, "train.lr": rate}
        one.metrics["choices"]["train.lr"] = {"value": rate, "reason": ""}
        one.scores["test"]["chrf"] = 10 * seed
        experiments.append(one)
    keys, rows = table(experiments, tmp_path)
    assert (keys, [row.seeds for row in rows]) == (["seed", "train.lr"], [2, 2])
    assert list(leads(rows)) == ["seed=2 has the best chrF. Its lead of 10.0 over seed=1 could be chance (p = 1.000)."]
