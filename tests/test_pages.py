"""The reports in a real browser, opened as files."""

import os
import shutil

import pytest

from regraft.reports.pages.overview import write_overview
from runs import read_record
from toy import toy_pairs, write_lines

pytestmark = pytest.mark.browser

QUICK = "train.max_steps=20", "train.validate_steps=10", "evaluate.max_length=5", "export.enabled=false"
MARKUP = '</td><script>document.title = "ran"</script><img src=x> {{ 7 * 7 }} &amp;'
NAME = "<i>#1 & 50%?"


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


def test_an_experiments_page(run_steps, browser, tmp_path):
    test = write_lines(tmp_path / "test", [*toy_pairs(12), (MARKUP, "שלום, עולם!")])
    old = f"data.tests.old={test}", "data.tests.old.parent_task=true"
    run_steps("report", *QUICK, *old, "baselines.remapped=true", f"name={NAME}", test=test)
    folder = tmp_path / "results" / "experiments" / NAME
    browser.get(shutil.copy(folder / "report.html", tmp_path / "alone.html").as_uri())
    metrics = read_record(folder / "metrics.json")

    assert browser.title == f"{NAME} · regraft"
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    expected = [metrics["test"], *(scores["test"] for scores in metrics["baselines"].values())]
    assert texts(browser, "#scores td:nth-child(3) b")[:3] == [f"{own['chrf']:.1f}" for own in expected]
    assert texts(browser, "#curves .legend li") == ["training", "dev"]
    assert "dropped: source in dev or test" in " ".join(texts(browser, "#cleaning td"))
    assert sum(map(int, texts(browser, "#padding td:nth-child(2)"))) == metrics["tokenize"]["train"]["pairs"]
    assert sum(map(int, texts(browser, "#lengths td:nth-child(2)"))) == 13
    assert "▁γάτα" in texts(browser, "#rows td:first-child")
    assert texts(browser, "#forgetting th[scope=row]") == ["test.old"]

    scores = list(map(int, texts(browser, ".sentences td:nth-child(2)")))
    assert scores == sorted(scores)
    assert len(scores) == 13
    browser.find_element("css selector", "input").send_keys("עולם")
    assert texts(browser, ".sentences td:nth-child(3)") == [MARKUP]
    assert texts(browser, ".sentences td:dir(rtl)") == ["שלום, עולם!"]
    assert texts(browser, "output") == ["1"]

    browser.set_window_size(400, 800)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_the_page_of_all_sorts_and_links(run_steps, browser, tmp_path):
    for name, rate in {NAME: 0.02, "b": 1e-5, "c": 0.003}.items():
        run_steps("report", *QUICK, f"name={name}", f"train.lr={rate}")
    browser.get((tmp_path / "results" / "report.html").as_uri())
    assert [title for title in texts(browser, "thead th") if "." in title] == ["train.lr"]
    assert len(browser.find_elements("css selector", "figure:first-child g polyline")) == 3
    for order in (["b", "c", NAME], [NAME, "c", "b"]):
        browser.find_element("xpath", "//button[.='train.lr']").click()
        assert texts(browser, "tbody th") == order
    browser.find_element("css selector", "tbody a").click()
    assert texts(browser, "h1") == [NAME]


def test_the_curves_of_a_large_sweep_can_be_told_apart(run_steps, browser, tmp_path):
    run_steps("report", *QUICK, "name=0")
    experiments = tmp_path / "results" / "experiments"
    for number in range(1, 32):
        shutil.copytree(experiments / "0", experiments / str(number), ignore=shutil.ignore_patterns("model"))
    write_overview(experiments.parent)
    browser.get((experiments.parent / "report.html").as_uri())
    curves, legend = (
        [
            (line.value_of_css_property("stroke"), line.value_of_css_property("stroke-dasharray"))
            for line in browser.find_elements("css selector", f"figure:first-child {part} polyline")
        ]
        for part in ("g", "li")
    )
    assert curves == legend
    assert len(set(curves)) == 32
