"""The placeholders, terms and loops in `metrics.json`, and the scores of what `translate` delivers."""

import re

import pytest

from regraft.base.errors import InputError
from regraft.base.step_folder import STATS
from regraft.realtext.measures import measure
from regraft.reports.experiments import PUBLISHED_FILES
from regraft.reports.summary import summary
from regraft.translate import Translator
from runs import read_record
from stock import lines
from toy import write_lines


def test_the_measures_count_each_placeholder_and_term():
    sources = ["Delete %s of %s <b>files</b>", "Open the file", "Go"]
    outputs = ["%s <b>Dateien</b> löschen", "Akte öffnen", "Los los los los los los los"]
    assert measure(sources, outputs, [[["Datei"]], [["Datei", "File"]], []]) == {
        "placeholders": 4,
        "placeholders_kept": 75.0,
        "messages": 1,
        "messages_kept": 0.0,
        "terms": 2,
        "terms_kept": 50.0,
        "loops": pytest.approx(100 / 3),
    }
    assert measure(["Go"], ["Los"])["placeholders_kept"] is None
    with_code = measure(["Call :func:`open`", "Use ``a``"], ["Ruf :func:open", "Nimm ``a``"])
    assert with_code["placeholders_kept"] == with_code["messages_kept"] == 50


def test_what_translate_delivers_is_scored_beside_the_bare_model(run_shared, tmp_path):
    pairs = [("dog {name} cat", "σκύλος {name} γάτα"), ("<b>milk</b>", "<b>γάλα</b>"), ("{count}", "{count}")]
    test = write_lines(tmp_path / "test", pairs)
    (glossary := tmp_path / "terms.tsv").write_text("en\tel\ndog\tσκυλί\n")
    settings = "train.max_steps=0", "evaluate.max_length=12", "export.enabled=false", "data.tag=<el>"
    bare = run_shared("evaluate", *settings, test=test)["evaluate"]
    asked = "evaluate.delivered=true", f"evaluate.glossary={glossary}", "name=delivered"
    experiment = run_shared("report", *settings, *asked, test=test)["report"].parents[2] / "experiments" / "delivered"

    assert lines(experiment / "test.hyp") == lines(bare / "test.hyp")
    assert all(re.fullmatch(PUBLISHED_FILES, path.name) for path in experiment.glob("test.*"))
    translator = Translator(experiment / "model", glossary=glossary)
    assert lines(experiment / "test.delivered") == translator.translate(lines(test.with_suffix(".en")))
    scores = read_record(experiment / "metrics.json")["test"]
    assert scores["real_text"] | {"loops": 0} == {
        "placeholders": 4,
        "placeholders_kept": 0,
        "messages": 3,
        "messages_kept": 0,
        "terms": 1,
        "terms_kept": 0,
        "loops": 0,
    }
    assert lines(experiment / "test.delivered") == ["", "", "{count}"]  # the untrained model loops, which is withheld
    assert scores["delivered"]["real_text"]["placeholders_kept"] == 25
    assert re.search(r"25\.0% of 4 placeholders kept.*: as translate delivers it", summary(experiment))

    glossary.write_text("en\tel\ncat\tγατί\n")
    assert not (run_shared("parent", *settings, *asked, test=test)["evaluate"] / STATS).exists()
    with pytest.raises(InputError, match=r"evaluate\.glossary: .*terms\.csv is not a file"):
        run_shared("parent", f"evaluate.glossary={glossary.with_suffix('.csv')}")
