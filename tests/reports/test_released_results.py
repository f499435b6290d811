"""Experiments that earlier releases wrote still open."""

import csv
import re

import pytest

from regraft.cli import main
from regraft.reports.experiments import Experiment
from regraft.reports.pages.experiment import experiment_page
from regraft.reports.pages.overview import write_overview
from regraft.reports.summary import summary
from runs import read_record
from stock import lines

RELEASES = ["defb815", "113f38e"]


def test_list_and_compare_show_their_scores(released, capsys):
    assert main(["list", "--results", str(released)]) == 0
    assert main(["compare", *RELEASES, "--results", str(released)]) == 0
    printed = capsys.readouterr().out
    for name in RELEASES:
        assert re.search(rf"{name} +finished +27\.8 \(18\.0 to 37\.5\) +11\.9 .* 22\.2 ", printed)
    assert re.search(r"113f38e-frames +finished +88\.9 \(74\.6 to 100\.0\) +81\.5 ", printed)
    assert re.search(r"test\.news +chrF +36\.5 +36\.5 ", printed)


@pytest.mark.parametrize("name", [*RELEASES, "113f38e-frames"])
def test_the_settings_are_those_that_omegaconf_reads(released, monkeypatch, name):
    quickly_read = Experiment(released / "experiments" / name).settings
    monkeypatch.setattr("yaml.__with_libyaml__", False)
    assert quickly_read == Experiment(released / "experiments" / name).settings


def test_the_overview_has_them_all(released):
    write_overview(released)
    rows = {row["name"]: row for row in csv.DictReader(lines(released / "report.csv"))}
    assert rows.keys() == {*RELEASES, "113f38e-frames"}
    for name in RELEASES:
        stored = read_record(released / "experiments" / name / "metrics.json")
        assert (rows[name]["news chrF"], rows[name]["seen"]) == (str(stored["tests"]["news"]["chrf"]), "0")
    assert (released / "report.html").read_text().count('"badge">best chrF') == 2


@pytest.mark.parametrize(("name", "has_younger_figures"), [("defb815", False), ("113f38e", True)])
def test_the_page_and_the_summary_show_what_was_measured(released, run_shared, name, has_younger_figures):
    folder, tokenize = released / "experiments" / name, run_shared("tokenize", "data.test_size=6")["tokenize"]
    for text in (experiment_page(Experiment(folder), tokenize), summary(folder)):
        assert "27.8" in text
        assert "the untouched parent" in text
        assert [part in text for part in ("dev loss from", "loops")] == [has_younger_figures] * 2
