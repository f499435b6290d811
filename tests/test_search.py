"""CTranslate2's search against `generate`."""

import json

import pytest

from regraft.inference import search
from regraft.translate import Translator
from runs import read_record
from stock import lines, translate

LEARNT = "train.max_steps=200", "train.relative_lr=false", "train.lr=0.005", "evaluate.max_length=7"


@pytest.mark.parametrize("kind", ["t5", "marian_separate", "nllb", "bart"])
def test_beam_search_gives_the_outputs_of_generate(run_steps, parents, tmp_path, kind):
    settings = *LEARNT, "evaluate.length_penalty=1.5", "export.enabled=false"
    run_steps("report", *settings, parent=parents[kind])
    experiment = tmp_path / "results" / "experiments" / "en-el"
    assert read_record(experiment / "metrics.json")["evaluate"]["search"] == "ctranslate2"
    outputs = lines(experiment / "test.hyp")
    assert len(set(outputs)) > 3
    assert outputs == translate(experiment / "model", lines(experiment / "test.src"))


def test_what_ctranslate2_would_do_otherwise_is_left_to_generate(run_steps, tmp_path, monkeypatch):
    run_steps("report", *LEARNT, "export.enabled=false")
    folder = tmp_path / "results" / "experiments" / "en-el" / "model"
    sources, settings = lines(folder.with_name("test.src")), json.loads((folder / "generation_config.json").read_text())
    exact = Translator(folder).translate(sources)
    for precision in ("int8", "bf16"):
        rounded = Translator(folder, precision=precision).translate(sources)
        assert sum(map(str.__eq__, exact, rounded)) > len(sources) / 2

    for change in ({"min_length": 7}, {"early_stopping": False}):
        (folder / "generation_config.json").write_text(json.dumps(settings | change))
        assert Translator(folder)._search.name == "transformers"
        assert Translator(folder).translate(sources[:3]) == translate(folder, sources[:3])

    (folder / "generation_config.json").write_text(json.dumps(settings))
    monkeypatch.setattr(search, "difference", lambda *_: 1.0)
    assert Translator(folder)._search.name == "transformers"
