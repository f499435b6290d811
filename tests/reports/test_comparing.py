"""`regraft evaluate`, `regraft compare` with files and seeds, and the table of every test set."""

import csv
import json
import re
import shutil
import statistics

import pytest
import sacrebleu
from markdown_it import MarkdownIt

from regraft.base.errors import InputError
from regraft.cli import main
from regraft.inference.metrics import paired_test, paired_test_over_seeds, score
from regraft.reports.pages.overview import write_overview
from regraft.reports.score_table import Column, as_latex, as_markdown
from runs import read_record
from stock import lines
from toy import toy_pairs, write_lines

QUICK = "train.max_steps=50", "evaluate.max_length=5", "export.enabled=false"
TEST = toy_pairs(20, seed=7)


@pytest.fixture
def regraft(capsys):
    def regraft(*arguments, status=0):
        capsys.readouterr()
        assert main([*map(str, arguments)]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return regraft


@pytest.fixture
def experiment(run_shared, tmp_path):
    test = write_lines(tmp_path / "test", TEST)
    folders = run_shared("report", *QUICK, "name=compared", "data.tag=<el>", "score.metrics=[chrf++,ter]", test=test)
    return folders["report"].parents[2] / "experiments" / "compared"


def test_further_metrics_are_sacrebleus_and_are_shown(experiment):
    outputs, references = lines(experiment / "test.hyp"), [lines(experiment / "test.ref")]
    scores = read_record(experiment / "metrics.json")["test"]
    assert scores["ter"] == sacrebleu.corpus_ter(outputs, references).score
    assert scores["chrf++"] == sacrebleu.corpus_chrf(outputs, references, word_order=2).score != scores["chrf"]
    assert f'data-value="{scores["ter"]}"' in (experiment / "report.html").read_text()


def test_ter_may_pass_100_and_counts_chinese_by_characters():
    wordy = score(["a b c d e f"] * 3, [["x"] * 3], wanted=["ter"])
    assert wordy["ter"] == wordy["intervals"]["ter"][1] == 600
    assert score(["我喜欢狗"], [["我喜欢猫"]], wanted=["ter"])["ter"] == 25


def test_an_unknown_metric_is_refused(configure):
    with pytest.raises(InputError, match=r"score\.metrics must be a list from chrf\+\+, ter"):
        configure("score.metrics=[ter,comet]")


def test_evaluate_gives_the_scores_of_a_run_from_any_format(experiment, regraft, tmp_path):
    (table := tmp_path / "new.csv").write_text("el,en\n" + "".join(f"{target},{source}\n" for source, target in TEST))
    scores = json.loads(regraft("evaluate", experiment, table, "--json", "-o", tmp_path / "out", "score.metrics=ter"))
    of_run = read_record(experiment / "metrics.json")["test"]
    assert lines(tmp_path / "out") == lines(experiment / "test.hyp")
    assert all(scores[name] == of_run[name] for name in ("chrf", "bleu", "ter", "sentences"))
    assert "add --overwrite" in regraft("evaluate", experiment, table, "-o", tmp_path / "out", status=2)
    assert "same file" in regraft("evaluate", experiment, table, "-o", table, status=2)
    assert "only keys of data and score" in regraft("evaluate", experiment, table, "evaluate.beam=1", status=2)


def test_evaluate_reads_further_references_and_can_score_what_translate_delivers(experiment, regraft, tmp_path):
    (table := tmp_path / "new.tsv").write_text("en\tel\tother\n12:30\tμισή\t12:30\n")
    command = "evaluate", experiment, table, "data.test.reference_columns=other"
    assert "exact match 0.0%" in regraft(*command)
    assert "exact match 100.0%" in regraft(*command, "--delivered")


def test_compare_takes_another_systems_outputs(experiment, regraft, tmp_path):
    perfect = tmp_path / "perfect.txt"
    perfect.write_text("".join(f"{target}\r\n" for _, target in TEST) + "\r\n", encoding="utf-8-sig")
    scores, table = read_record(experiment / "metrics.json")["test"], regraft("compare", experiment, perfect)
    assert re.search(rf"test +chrF +{scores['chrf']:.1f} +100.0 +\+\S+ +0.001 +significant", table)
    assert re.search(rf"test +TER +0.0 +{scores['ter']:.1f} ", regraft("compare", perfect, experiment))

    assert "scored only on test" in regraft("compare", experiment, perfect, "--set", "dev", status=2)
    assert "no references" in regraft("compare", perfect, perfect, status=2)
    perfect.write_text("one line\n")
    assert "has 1 lines, and test has 20 sentences" in regraft("compare", experiment, perfect, status=2)


def test_a_file_in_an_experiment_is_compared_with_another_file_on_the_set_of_its_name(released, regraft, tmp_path):
    experiment = released / "experiments" / "113f38e"
    for stem in ("dev", "test"):
        (perfect := tmp_path / "perfect.txt").write_bytes((experiment / f"{stem}.ref").read_bytes())
        chrf = read_record(experiment / "metrics.json")[stem]["chrf"]
        assert re.search(rf"{stem} +chrF +100.0 +{chrf:.1f} ", regraft("compare", perfect, experiment / f"{stem}.hyp"))


def test_compare_takes_all_seeds_of_a_name(released, regraft):
    experiments = released / "experiments"
    first, second = (shutil.copytree(experiments / "113f38e", experiments / f"a+seed={seed}+x=1") for seed in (1, 2))
    shutil.copy(second / "test.ref", second / "test.hyp")
    a, b = read_record(first / "metrics.json")["test"]["chrf"], 100
    table = regraft("compare", "a+x=1", "a+seed=1+x=1", "--results", released)
    assert "a+x=1 (2 seeds)" in table
    assert re.search(rf"chrF +{statistics.mean([a, b]):.1f} ± {statistics.stdev([a, b]):.1f} +{a:.1f} ", table)


def test_a_lucky_seed_is_significant_alone_but_not_among_its_group():
    references = [target for _, target in toy_pairs(200)]

    def system(every):
        return [text.rpartition(" ")[0] if row % every == 0 else text for row, text in enumerate(references)]

    def p(first, second):
        groups = ([*map(system, group)] for group in (first, second))
        return paired_test_over_seeds(*groups, [references], bleu_tokenizer="13a")["chrf"]

    assert paired_test(system(3), system(50), [references])["chrf"] < 0.01
    assert p([3, 3, 3], [50, 2, 3]) > 0.2
    assert p([3, 3, 3], [50, 40, 30]) < 0.01
    assert p([3, 4], [3, 4]) > 0.5


def test_the_tables_have_every_test_set(released, tmp_path):
    results = tmp_path / "results"
    _, other = (shutil.copytree(released / "experiments" / "113f38e", results / "experiments" / name) for name in "ab")
    a, b = (read_record(other / "metrics.json") for _ in range(2))
    (other / "test.news.src").write_text("another set of the same name\n" * 6)
    b["tests"]["news"]["chrf"] = 12.3
    (other / "metrics.json").write_text(json.dumps({"format": 1, **b}))
    write_overview(results)
    with (results / "report.csv").open(newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    for name, metrics in {"a": a, "b": b}.items():
        assert {rows[name]["news chrF"], rows[name]["news (2) chrF"]} == {"", str(metrics["tests"]["news"]["chrf"])}
    head = "| Experiment | test chrF | test BLEU | news chrF | news BLEU | news (2) chrF | news (2) BLEU |"
    assert lines(results / "report.md")[0] == head
    assert f"{b['tests']['news']['chrf']:.1f}" in (results / "report.tex").read_text()
    assert "news (2) chrF" in (results / "report.html").read_text()


def test_an_experiment_is_ranked_against_one_that_has_its_test_set_as_a_further_set(released, tmp_path):
    results = tmp_path / "results"
    _, other = (shutil.copytree(released / "experiments" / "113f38e", results / "experiments" / name) for name in "ab")
    metrics = read_record(other / "metrics.json")
    metrics["test"], metrics["tests"]["news"] = metrics["tests"]["news"], metrics["test"] | {"chrf": 99.0}
    (other / "metrics.json").write_text(json.dumps({"format": 1, **metrics}))
    for suffix in ("src", "hyp", "ref"):
        first, further = other / f"test.{suffix}", other / f"test.news.{suffix}"
        texts = first.read_bytes()
        further.replace(first)
        further.write_bytes(texts)
    write_overview(results)
    rows = {row["name"]: row for row in csv.DictReader(lines(results / "report.csv"))}
    assert (rows["a"]["test_set"], rows["b"]["test_set"], rows["a"]["tested_against"]) == ("1", "2", "b")


def test_names_stay_text_in_markdown_and_latex():
    names = ["[a|b](c)_*<i>&amp;", "50%^$#{x}~"]
    table = [Column("my_set chrF", dict(zip(names, (1.0, 2.0), strict=True))), Column("b", {names[0]: 3.0})]
    page = MarkdownIt("gfm-like", {"linkify": False}).render(as_markdown(names, table))
    cells = re.findall("<td.*?>(.*)</td>", page)
    assert cells == ["[a|b](c)_*&lt;i&gt;&amp;amp;", "1.0", "3.0", names[1], "<strong>2.0</strong>", ""]
    assert as_latex(names, table).splitlines()[2:6] == [
        r"Experiment & my\_set chrF & b \\",
        r"\hline",
        r"{[}a\textbar{}b](c)\_{*}\textless{}i\textgreater{}\&amp; & 1.0 & 3.0 \\",
        r"50\%\textasciicircum{}\$\#\{x\}\textasciitilde{} & \textbf{2.0} &  \\",
    ]
