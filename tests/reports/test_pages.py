"""The reports in a real browser, opened as files."""

import os
import shutil
from itertools import product

import pytest

from regraft.documents.document import Message
from regraft.documents.review import Reviewed
from regraft.realtext.glossary import Glossary
from regraft.realtext.memory import Memory
from regraft.realtext.translation import Approved, Translation
from regraft.reports.experiments import Experiment
from regraft.reports.pages.experiment import experiment_page
from regraft.reports.pages.overview import write_overview
from regraft.reports.pages.review import review_page
from runs import read_record
from toy import toy_pairs, write_lines

pytestmark = pytest.mark.browser

QUICK = "train.epochs=2", "train.validate_steps=10", "evaluate.max_length=5", "export.enabled=false"
MARKUP = '</td><script>document.title = "ran"</script><img src=x> {{ 7 * 7 }} &amp;'
NAME = "<i>#1 & 50%?"
LONG_NAME = "evaluate.beam=1+train.label_smoothing=0.1+train.batch_tokens=128+train.dropout=0.1"
SWEEP = {
    "seed=1": ["train.lr=0.02", "evaluate.dev=true"],
    "seed=2": ["train.lr=0.02", "evaluate.dev=true", "seed=2"],
    LONG_NAME: ["train.lr=0.02", "evaluate.beam=1"],
    "slow": ["train.lr=1e-5"],
}
ODD_PAIRS = [(MARKUP, "שָׁלוֹם, עולם!"), ("Straße in Łódź, {name}", "cafe\u0301 ﬁn"), ("l’heure — which", "कि が")]


@pytest.fixture
def results(run_steps, once, tmp_path_factory):
    """Return a results folder that no test changes. `NAME` has a test set of its own, and all that a page can show."""

    def run_all():
        folder = tmp_path_factory.mktemp("pages")
        test, old = write_lines(folder / "test", toy_pairs(60) + ODD_PAIRS), write_lines(folder / "old", toy_pairs(9))
        sets = f"data.tests.old={old}", "data.tests.old.parent_task=true", "evaluate.dev=true"
        trials = "train.lr=auto", "train.max_trials=3", "train.trial_steps=2"
        results = folder / "results"
        run_steps(
            "report", *QUICK, *sets, *trials, "baselines.remapped=true", f"name={NAME}", test=test, results=results
        )
        for name, settings in SWEEP.items():
            run_steps("report", *QUICK, *settings, f"name='{name}'", results=results)
        return results

    return once("pages", run_all)


@pytest.fixture
def experiment(results):
    return results / "experiments" / NAME


@pytest.fixture
def browser(monkeypatch):
    from selenium import webdriver

    monkeypatch.undo()  # the driver is reached on loopback
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    quiet = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    for flag in ["headless", "window-size=1300,900", *quiet.split(), *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver
        assert driver.get_log("browser") == []


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].filter(element => element.checkVisibility())"
    return browser.execute_script(f"{script}.map(element => element.textContent.trim())", selector)


def sort_by(browser, title):
    browser.find_element("xpath", f"//button[.='{title}']").click()


def search(browser, query):
    """Type over the last query, and return the marked matches once they are drawn."""
    from selenium.webdriver import Keys

    browser.find_element("css selector", "input").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, query)
    browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(arguments[0])))")
    return texts(browser, "mark")


def test_an_experiments_page(experiment, browser, tmp_path):
    browser.get(shutil.copy(experiment / "report.html", tmp_path / "alone.html").as_uri())
    metrics = read_record(experiment / "metrics.json")
    assert browser.title == f"{NAME} · regraft"
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []

    pairs = metrics["tokenize"]["train"]["pairs"]
    dropped = len((experiment / "dropped.jsonl").read_bytes().splitlines())
    assert f"{pairs} pairs for 2 epochs" in texts(browser, ".lead")[0]
    assert texts(browser, ".lead a[href='#cleaning']") == [f"Cleaning dropped {dropped} of 400 pairs"]
    assert texts(browser, "#verdict p") == [entry.splitlines()[0] for entry in metrics["verdict"]]
    assert texts(browser, "#verdict dt") == ["source", "reference", "output"] * 2
    assert texts(browser, "#verdict pre") == metrics["verdict"][-1].splitlines()[1:]
    assert texts(browser, "#choices td:last-child") == [choice["reason"] for choice in metrics["choices"].values()]

    assert [title.split()[0] for title in texts(browser, "#scores th[scope=row]")] == ["test", "test.old", "dev"]
    for place, scores_of in enumerate([lambda model: model["test"], lambda model: model["tests"]["old"]], 1):
        expected = [f"{scores_of(model)['chrf']:.1f}" for model in (metrics, *metrics["baselines"].values())]
        expected.insert(0, f"{scores_of(metrics)['delivered']['chrf']:.1f}")
        assert texts(browser, f"#scores tbody:nth-of-type({place}) td:nth-child(3) b")[:4] == expected
    forgetting = metrics["forgetting"]["test.old"]["chrf"]
    assert texts(browser, "#forgetting th[scope=row]") == ["test.old"]
    assert texts(browser, "#forgetting td")[2] == f"{forgetting['child'] - forgetting['parent']:+.1f}"

    assert texts(browser, "#curves .legend li") == ["training", "dev"]
    assert browser.find_element("css selector", "g[data-name=dev] circle").get_dom_attribute("cx") == "0.0%"
    assert len(texts(browser, "#trials td:first-child")) == 3
    assert texts(browser, "#trials .best td:first-child") == [f"{metrics['train']['lr']:.3g} chosen"]
    assert "dropped: source in dev or test" in " ".join(texts(browser, "#cleaning td"))
    assert sum(map(int, texts(browser, "#padding td:nth-child(2)"))) == pairs
    assert sum(map(int, texts(browser, "#lengths td:nth-child(2)"))) == 63
    assert "▁γάτα" in texts(browser, "#rows td:first-child")

    scores = list(map(int, texts(browser, ".sentences td:nth-child(2)")))
    assert (len(scores), scores) == (63, sorted(scores))
    sort_by(browser, "chrF")
    assert list(map(int, texts(browser, ".sentences td:nth-child(2)"))) == scores[::-1]


def test_search_ignores_accents_and_marks_what_it_found(experiment, browser):
    browser.get((experiment / "report.html").as_uri())
    matches = {"  CAFE ": "café", "strasse in lodz": "Straße in Łódź", "fin": "ﬁn", "<img": "<img", "שלום": "שָׁלוֹם"}
    for query, match in ({"l'heure -": "l’heure —"} | matches).items():
        assert search(browser, query) == [match]
        assert texts(browser, "output") == ["1"]
    assert texts(browser, ".sentences td:nth-child(3)") == [MARKUP]
    assert texts(browser, ".sentences td:dir(rtl)") == ["שָׁלוֹם, עולם!"]
    assert set(search(browser, "ΣΚΥΛΟΣ")) == {"σκύλος"}
    assert search(browser, "का") == search(browser, "か") == search(browser, " ") == []
    assert texts(browser, "output") == ["63"]


def test_outputs_that_loop_or_were_cut_can_be_listed(results, browser, tmp_path):
    from selenium.webdriver.support.select import Select

    experiment = Experiment(results / "experiments" / "slow")
    experiment.sentences["test"] = [
        row._replace(output="ναι " * 9 if row.line == 3 else "ναι") for row in experiment.sentences["test"]
    ]
    experiment.scores["test"]["cut_lines"], experiment.metrics["train"]["best_step"] = [3, 7], 0
    tokenize = results / "steps" / "tokenize" / experiment.metrics["steps"]["tokenize"]
    (page := tmp_path / "report.html").write_text(experiment_page(experiment, tokenize))
    browser.get(page.as_uri())
    assert texts(browser, "#scores .model")[0] == "the untrained model, through regraft translate"
    for kind, listed in {"outputs that loop (1)": {"3"}, "outputs that were cut (2)": {"3", "7"}}.items():
        Select(browser.find_element("css selector", "select")).select_by_visible_text(kind)
        assert set(texts(browser, ".sentences td:first-child")) == listed
    browser.refresh()
    assert texts(browser, "output") == ["2"]


def test_a_search_or_a_sort_shows_the_first_rows(experiment, browser):
    browser.get((experiment / "report.html").as_uri())
    rows = browser.find_element("css selector", ".sentences .tall")
    for act in (lambda: search(browser, "o"), lambda: sort_by(browser, "Source")):
        assert browser.execute_script("arguments[0].scrollTop = 300; return arguments[0].scrollTop", rows) == 300
        act()
        assert rows.get_property("scrollTop") == 0


def test_back_finds_the_pages_as_they_were_left(results, browser):
    browser.get((results / "report.html").as_uri())
    sort_by(browser, "Experiment")
    order = texts(browser, "tbody th")
    browser.find_element("link text", NAME).click()
    search(browser, "γατα")
    sort_by(browser, "Line")
    lines = texts(browser, ".sentences td:first-child")
    assert 1 < len(lines) < 63
    browser.find_element("link text", "All experiments").click()
    assert texts(browser, "tbody th") != order
    for come_back in (browser.back, browser.refresh):
        come_back()
        assert browser.find_element("css selector", "input").get_property("value") == "γατα"
        assert texts(browser, ".sentences td:first-child") == lines
    browser.back()
    assert texts(browser, "tbody th") == order


def test_the_page_of_all_marks_the_best_and_sorts(results, browser):
    browser.get((results / "report.html").as_uri())
    metrics = {name: read_record(results / "experiments" / name / "metrics.json") for name in (NAME, *SWEEP)}
    chrf = {name: metrics[name]["test"]["chrf"] for name in SWEEP}
    assert set(texts(browser, "tr:has(.badge) a")) == {name for name in SWEEP if chrf[name] == max(chrf.values())}
    assert texts(browser, "tr[data-name='seed=2'] td")[3].startswith(f"{(chrf['seed=1'] + chrf['seed=2']) / 2:.1f} ±")
    assert "best chrF on test set" in texts(browser, ".finding")[0]
    assert "*" not in texts(browser, "#experiments")[0]
    assert texts(browser, "#experiments [aria-sort]") == ["Test set"]
    settings = texts(browser, "#experiments td[dir]")
    assert f"{metrics[NAME]['train']['lr']:g} chosen" in settings
    assert "unset" in settings
    assert all(settings)
    assert len(browser.find_elements("css selector", "figure:first-child g polyline")) == 5
    [note] = texts(browser, "figure:nth-child(2) .coinciding")
    assert {name for name in metrics if name in note} == {"seed=1", LONG_NAME}

    with_dev = sorted((NAME, "seed=1", "seed=2"), key=lambda name: metrics[name]["dev"]["chrf"])
    for order in (with_dev[::-1], with_dev):
        sort_by(browser, "Dev chrF")
        assert texts(browser, "tbody a")[:3] == order
    sort_by(browser, "chrF")
    scores = list(map(float, texts(browser, "#experiments td:nth-child(3) b")))
    assert scores == sorted(scores, reverse=True)
    assert len(texts(browser, "#sets tbody tr")) == len(scores)
    sort_by(browser, "train.lr")
    assert texts(browser, "tbody a")[0] == "slow"


def test_no_window_cuts_anything_off_or_shrinks_the_labels(results, experiment, browser):
    for width, folder in product((360, 800, 1300), (results, experiment)):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get((folder / "report.html").as_uri())
        assert browser.find_element("css selector", ".plot text").rect["height"] >= 12
        cut_off = browser.execute_script("""
            for (const details of document.querySelectorAll("details")) details.open = true;
            return [...document.querySelectorAll("html, div, section, th, td")]
                .filter(element => element.scrollWidth > element.clientWidth + 1)
                .map(element => element.textContent.slice(0, 80))""")
        assert cut_off == []


def test_the_curves_of_a_large_sweep_can_be_told_apart(results, browser, tmp_path):
    for number in range(32):
        copy = tmp_path / "experiments" / str(number)
        shutil.copytree(results / "experiments" / "slow", copy, ignore=shutil.ignore_patterns("model"))
    write_overview(tmp_path)
    browser.get((tmp_path / "report.html").as_uri())
    curves, legend = (
        [
            (line.value_of_css_property("stroke"), line.value_of_css_property("stroke-dasharray"))
            for line in browser.find_elements("css selector", f"figure:first-child {part} polyline")
        ]
        for part in ("g", "li")
    )
    assert curves == legend
    assert len(set(curves)) == 32


def test_the_reviewers_page_shows_each_match_and_term_as_text(browser, tmp_path):
    source = f"Open the red door {MARKUP}"
    memory = Memory().with_pairs([Approved(source.replace("red", "blue"), "Otevři modré dveře")])
    reviewed = Reviewed("cs.po", Message(3, source), Translation(MARKUP, 0.2, ("loop",), label="rewrite"), True)
    (page := tmp_path / "review.html").write_bytes(review_page([reviewed], memory, Glossary([("door", "dveře")])))
    browser.get(page.as_uri())
    assert browser.title.startswith("Translations to review") and texts(browser, "td")[0] == source
    assert (
        texts(browser, "mark") == ["withheld", "loop", "not used"] and "Otevři modré dveře" in texts(browser, "td")[2]
    )
