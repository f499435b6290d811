"""Sweeps, baselines, comparisons, and the commands that look after a results folder."""

import csv
import re
import statistics

import pytest
import sacrebleu
from sacrebleu.significance import PairedTest

from regraft.base.errors import InputError
from regraft.cli import main
from regraft.config.compose import compose
from regraft.config.sweeps import compose_sweep
from regraft.inference.metrics import paired_test, score
from regraft.reports.summary import sweep_summary
from regraft.workflow.sweep_plan import plan_all
from runs import finish, read_record, start
from stock import lines
from toy import toy_pairs, write_lines

QUICK = "train.max_steps=12", "evaluate.max_length=5", "export.enabled=false"
PAIR = "data.source_lang=en", "data.target_lang=el"


def names(*overrides):
    return [cfg.name for cfg in compose_sweep(overrides)]


def test_each_combination_is_an_experiment_with_a_name_that_lasts():
    points = compose_sweep(["seed=1,2", "train.lr=1e-2,0.02", "train.epochs=1"])
    assert [(cfg.seed, cfg.train.lr) for cfg in points] == [(1, 0.01), (1, 0.02), (2, 0.01), (2, 0.02)]
    assert points[1].name == "example+seed=1+train.lr=0.02"
    assert points[1].name in names("train.lr=0.02,0.03", "seed=range(1,3)")
    assert names("experiment=multi30k,example") == ["multi30k", "example"]
    assert names("name=a,ž", "seed=3,3") == ["a+seed=3", "ž+seed=3"]
    assert names("name=a", "start=keep,scratch") == ["a+start=keep", "a+start=scratch"]
    assert names("seed=1,2", "seed=3") == names("train.freeze=[a,b]") == names("data.delimiter=,") == ["example"]


def test_any_values_give_distinct_folder_names():
    values = ["a/b", "a-b", "../..", "x" * 300, "x" * 301, "ž: ${y}, z", "猫" * 99]
    points = compose_sweep(["parent.prefix=" + ",".join(f"'{value}'" for value in values), f"name={'n' * 170}"])
    assert [cfg.parent.prefix for cfg in points] == values
    assert len({cfg.name for cfg in points}) == len(values)
    assert all("/" not in cfg.name and len(cfg.name.encode()) <= 200 for cfg in points)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seed=range(0,1000000000)", "more than 500 points"),
        ("seed=1,x", "seed must be a whole number"),
        ("seed=interval(0,1)", "give one value"),
        ("experiment=glob(*)", "there is no"),
        ("parent.prefix=Well, then: ", "Put quotes inside"),
        ("vocab.mode=keep,marge", "Did you mean merge"),
    ],
)
def test_a_sweep_that_cannot_be_meant_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        compose_sweep([override])


def test_a_config_dir_adds_groups(tmp_path):
    files = {"size/big": "vocab: {size: 999}\ntrain: {epochs: 7}", "size/small": "seed: 4", "mix/even": "mode: weights"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text(text)
    big, small = compose_sweep(["size=big,small", "+mix=even"], config_dir=tmp_path)
    assert (big.vocab.size, big.train.epochs, small.seed, small.mix.mode) == (999, 7, 4, "weights")
    assert compose(config_dir=tmp_path) == compose()


def test_points_share_their_steps_and_the_cores(parents, toy, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr("regraft.workflow.sweep_plan.OVERHEAD_BYTES", 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    flags = {"data.train": str(toy), "parent.model": str(parents["t5"])}
    jobs = plan_all(compose_sweep([*PAIR, "remap.init=mean,zeros", "seed=1,2"], flags), tmp_path).jobs.values()
    shares = {job.step: job.at_once for job in jobs}
    assert [shares[name] for name in ("vocab", "remap", "tokenize", "train")] == [1, 2, 1, 4]
    assert [job.step for job in jobs].count("vocab") == 1


def test_two_experiments_of_one_name_are_refused(parents, toy, tmp_path):
    flags = {"data.train": str(toy), "parent.model": str(parents["t5"])}
    with pytest.raises(InputError, match="Two different experiments of this run are named en-el"):
        plan_all([compose([*PAIR, f"seed={seed}"], flags) for seed in (1, 2)], tmp_path)


@pytest.mark.slow
def test_a_point_that_fails_stops_no_other(parents, toy, tmp_path):
    sweep = "--train", toy, "--parent", parents["t5"], *PAIR, *QUICK, "train.lr=1e18,0.01", "seed=1,2"
    baselines = "baselines.parent=true", "baselines.remapped=true"
    output = finish(start("regraft", "run", *sweep, *baselines, cwd=tmp_path), code=1)
    for experiment in tmp_path.glob("results/experiments/*"):
        assert read_record(experiment / "metrics.json")["baselines"].keys() == {"parent", "remapped"}
    assert len(list(tmp_path.glob("results/steps/evaluate/*/stats.json"))) == 2 + len(baselines)
    assert output.count("corpus: train has") == 1
    assert "train (en-el+seed=2+train.lr=0.01): update 12/12" in output
    assert re.search(r"en-el\+seed=1\+train.lr=1e\+?-?18.*: train failed: .*Lower train.lr", output)
    listed = finish(start("regraft", "list", cwd=tmp_path))
    assert (listed.count("finished"), listed.count("failed in train")) == (2, 2)


def test_intervals_and_the_paired_test_are_sacrebleus():
    references = [target for _, target in toy_pairs(200)]
    good, worse, alike = (
        [text.rpartition(" ")[0] if row % every == at else text for row, text in enumerate(references)]
        for every, at in ((5, 0), (2, 0), (5, 1))
    )
    scores = score(good, [references])
    stock = PairedTest([("a", good), ("b", alike)], {"chrf": sacrebleu.CHRF()}, [references], "bs")()[1]["chrF2"]
    assert scores["intervals"]["chrf"] == pytest.approx([scores["chrf"] - stock[0].ci, scores["chrf"] + stock[0].ci])
    assert scores["intervals"]["exact_match"] == pytest.approx([74.5, 85.5], abs=1)
    assert paired_test(good, alike, [references])["chrf"] == stock[1].p_value > 0.05
    assert paired_test(good, worse, [references])["bleu"] < 0.01
    assert paired_test(good, good, [references]) == {"chrf": 1, "bleu": 1}


def test_baselines_are_the_untrained_models_and_show_what_was_forgotten(run_steps, tmp_path, capsys):
    old = write_lines(tmp_path / "old", [(source, "dog cat") for source, _ in toy_pairs(9, seed=7)])
    settings = *QUICK, f"data.tests.old={old}", "data.tests.old.parent_task=true", "data.test_size=20"
    folders = run_steps("report", *settings, "baselines.remapped=true", "baselines.parent_prefix=go: ")
    metrics = read_record(tmp_path / "results" / "experiments" / "en-el" / "metrics.json")
    for name, extra in {"remapped": (), "parent": ("vocab.mode=keep", "parent.prefix=go: ")}.items():
        untrained = run_steps("score", *settings, *extra, "train.max_steps=0", "evaluate.delivered=false")
        assert lines(folders[f"evaluate_{name}"] / "test.old.hyp") == lines(untrained["evaluate"] / "test.old.hyp")
        assert metrics["baselines"][name]["test"] == read_record(untrained["score"] / "stats.json")["test"]
    before, after = (scores["tests"]["old"]["chrf"] for scores in (metrics["baselines"]["parent"], metrics))
    assert list(metrics["forgetting"]) == ["test.old"]
    assert metrics["forgetting"]["test.old"]["chrf"] == {"parent": before, "child": after, "change": after - before}
    assert metrics["warnings"] == []


def test_the_table_of_all_has_what_differs_the_seeds_and_the_tests(run_steps, tmp_path, capsys):
    results = tmp_path / "results"
    for name, extra in {"a": "seed=1", "b": "seed=2", "=1+1": "train.max_steps=0"}.items():
        run_steps("report", *QUICK, f"name={name}", extra, f"train.log_steps={len(name)}")
    run_steps("report", *QUICK, "name=other", "data.split_seed=1")
    with (results / "report.csv").open(newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    assert [key for key in rows["a"] if "." in key or key == "seed"] == ["seed", "data.split_seed", "train.max_steps"]
    scores = [read_record(results / "experiments" / name / "metrics.json")["test"]["chrf"] for name in "ab"]
    spread = [float(rows["b"][f"chrf_{kind}"]) for kind in ("mean", "spread")]
    assert spread == pytest.approx([statistics.mean(scores), statistics.stdev(scores)])
    assert (rows["'=1+1"]["seeds"], rows["other"]["test_set"], rows["other"]["chrf_p"]) == ("1", "2", "")
    assert sum(bool(row["chrf_p"]) for row in rows.values()) == 2

    capsys.readouterr()
    assert main(["compare", "a", "b", "--results", str(results)]) == 0
    assert re.search(rf"test +chrF +{scores[0]:.1f} +{scores[1]:.1f} +\S+ +[01]\.\d{{3}}", capsys.readouterr().out)
    assert main(["compare", "a", "other", "--results", str(results)]) == 2
    assert "share no test set" in capsys.readouterr().err


def test_a_sweep_ends_with_the_dev_scores_first(run_steps, tmp_path):
    results = tmp_path / "results"
    run_steps("report", *QUICK, "name=a", "evaluate.dev=true")
    run_steps("report", *QUICK, "name=b")
    metrics = read_record(results / "experiments" / "a" / "metrics.json")
    _, head, first, second, _, lead = sweep_summary(results, {"a": None, "b": None}).splitlines()
    for title, stem in {"dev chrF": "dev", "test chrF": "test"}.items():
        assert first[head.index(title) :].startswith(f"{metrics[stem]['chrf']:.1f} (")
    assert second[: head.index("test chrF")].strip() == "b"
    assert lead == "a and b share the best chrF."
    assert "dev" not in sweep_summary(results, {"b": None}).splitlines()[1]


def test_test_sets_are_the_same_only_if_their_sources_are_too(run_steps, tmp_path, capsys):
    pairs = toy_pairs(9, seed=7)
    same = write_lines(tmp_path / "same", pairs)
    other = write_lines(tmp_path / "other", [(f"{source} dog", target) for source, target in pairs])
    for name, test, tag in [("plain", same, "null"), ("tagged", same, "<a>"), ("other", other, "null")]:
        run_steps("report", *QUICK, "train.max_steps=0", f"name={name}", f"data.tag={tag}", test=test)
    results = "--results", str(tmp_path / "results")
    assert main(["compare", "plain", "tagged", *results]) == 0
    assert main(["compare", "plain", "other", *results]) == 2
    assert "share no test set" in capsys.readouterr().err


def test_a_score_that_is_zero_in_some_resamples_has_an_interval():
    scores = score(["a b c d", "x", "y"], [["a b c d", "e", "f"]])
    assert scores["intervals"]["chrf"][0] < scores["chrf"] <= scores["intervals"]["chrf"][1]
