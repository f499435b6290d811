"""CTranslate2's search against `generate`, and what a search is told."""

import json
import logging
import shutil
from dataclasses import replace

import ctranslate2
import pytest
import torch
from transformers import GenerationConfig

from regraft.inference import ct2, torch_backends
from regraft.inference.backend import best_under
from regraft.inference.ct2_backend import CT2Backend
from regraft.inference.torch_backends import Converted, Generate, fastest_backend, settings_of
from regraft.inference.torch_engine import load_with_tokenizer
from regraft.models.hardware import CPU
from regraft.models.io import load_model
from regraft.translate import Translator
from runs import read_record
from stock import lines, translate

UPDATES = {"t5": 90, "marian_separate": 200, "nllb": 120, "bart": 70}
"""After this many updates, a child of each parent gives varied outputs."""


def settings_for(kind):
    training = f"train.max_steps={UPDATES[kind]}", "train.relative_lr=false", "train.lr=0.005"
    training += "train.dropout=0.05", "train.label_smoothing=0"
    return *training, "evaluate.max_length=7", "evaluate.length_penalty=1.5", "export.enabled=false"


@pytest.fixture
def learnt(shared_steps, tmp_path_factory):
    """Return a copy of the experiment of a child that was trained on the toy task."""

    def copy_experiment(kind):
        results = shared_steps("report", *settings_for(kind), f"name=learnt-{kind}", kind=kind)["report"].parents[2]
        return shutil.copytree(results / "experiments" / f"learnt-{kind}", tmp_path_factory.mktemp(kind) / "en-el")

    return copy_experiment


@pytest.fixture
def computed_in(monkeypatch):
    """Collect the number formats in which the searches really compute."""
    formats, run_converted, run_generate = set(), ctranslate2.Translator.translate_batch, Generate._generate

    def converted(self, *args, **options):
        formats.add(self.compute_type.partition("_")[0])
        return run_converted(self, *args, **options)

    def generate(self, batch, **options):
        def record(module, inputs, logits):
            formats.add(str(logits.dtype).removeprefix("torch."))

        with self.model.get_output_embeddings().register_forward_hook(record):
            return run_generate(self, batch, **options)

    monkeypatch.setattr(ctranslate2.Translator, "translate_batch", converted)
    monkeypatch.setattr(Generate, "_generate", generate)
    return formats


@pytest.mark.parametrize("kind", UPDATES)
def test_beam_search_gives_the_outputs_of_generate(learnt, kind):
    experiment = learnt(kind)
    assert read_record(experiment / "metrics.json")["evaluate"]["search"] == "ctranslate2"
    outputs = lines(experiment / "test.hyp")
    assert len(set(outputs)) > 3
    assert outputs == translate(experiment / "model", lines(experiment / "test.src"))


@pytest.mark.parametrize("kind", UPDATES)
def test_a_search_without_repeats_gives_the_outputs_of_generate(shared_steps, kind):
    longer = *settings_for(kind), "train.max_steps=3", "evaluate.max_length=12", "evaluate.length_penalty=3"
    free, folders = (shared_steps("evaluate", *longer, f"evaluate.no_repeat_ngram={n}", kind=kind) for n in (0, 2))
    assert read_record(folders["evaluate"] / "stats.json")["search"] == "ctranslate2"
    outputs = lines(folders["evaluate"] / "test.hyp")
    assert outputs != lines(free["evaluate"] / "test.hyp")
    settings = GenerationConfig.from_pretrained(folders["evaluate"])
    sources = lines(folders["evaluate"] / "test.src")
    assert outputs == translate(folders["train"] / "model", sources, generation_config=settings)


def test_both_backends_give_mean_log_probabilities_whatever_the_length_penalty(learnt):
    model = load_model(learnt("t5") / "model")
    settings, batches = settings_of(model), [[[260, 261, model.config.eos_token_id]]]
    [expected], [found] = (kind(model, "fp32").beams(batches, settings) for kind in (Generate, Converted))
    assert settings.length_penalty != 1 and len(found[0][0]) > 1
    assert found[0] == (expected[0][0], pytest.approx(expected[0][1], abs=1e-3))


@pytest.mark.parametrize("backend", [Generate, Converted])
@pytest.mark.parametrize("kind", ["t5", "nllb"])
def test_one_search_gives_the_outputs_of_every_length_penalty(learnt, kind, backend):
    experiment = learnt(kind)
    model, tokenizer = load_with_tokenizer(experiment / "model", CPU)
    batches = [[tokenizer.encode(source) for source in lines(experiment / "test.src")]]
    settings, backend = replace(settings_of(model), length_penalty=1.0, max_length=20), backend(model, "fp32")
    beams = list(backend.beams(batches, settings))
    searched = {penalty: list(backend.best(batches, replace(settings, length_penalty=penalty))) for penalty in (0.1, 3)}
    assert searched[0.1] != searched[3]
    assert searched == {penalty: [best_under(penalty, beam) for beam in beams] for penalty in searched}


@pytest.mark.parametrize(("precision", "number_format"), [("fp32", "float32"), ("int8", "int8"), ("bf16", "bfloat16")])
def test_a_search_computes_in_its_precision_and_keeps_most_outputs(
    learnt, shared_steps, computed_in, precision, number_format
):
    experiment = learnt("t5")
    exact = lines(experiment / "test.hyp")
    computed_in.clear()
    translated = Translator(experiment, precision=precision, raw=True).translate(lines(experiment / "test.src"))
    assert computed_in == {number_format}
    assert sum(map(str.__eq__, exact, translated)) > len(exact) / 2

    if precision != "fp32":
        computed_in.clear()
        shared_steps("evaluate", *settings_for("t5"), f"evaluate.precision={precision}")
        assert computed_in == {number_format}


def test_what_ctranslate2_would_do_otherwise_is_left_to_generate(learnt, monkeypatch):
    folder = learnt("t5") / "model"
    sources = lines(folder.with_name("test.src"))[:3]
    monkeypatch.setattr(ctranslate2.Translator, "translate_batch", lambda *_, **__: pytest.fail("it was converted"))
    settings = json.loads((folder / "generation_config.json").read_text())
    for change in ({"min_length": 7}, {"early_stopping": False}):
        (folder / "generation_config.json").write_text(json.dumps(settings | change))
        assert Translator(folder, raw=True).translate(sources) == translate(folder, sources)

    (folder / "generation_config.json").write_text(json.dumps(settings))
    monkeypatch.setattr(ct2, "log_probability_difference", lambda *_: 1.0)
    assert Translator(folder, raw=True).translate(sources) == translate(folder, sources)


@pytest.mark.parametrize("kind", [Generate, Converted])
def test_one_search_serves_several_directions_and_leaves_the_model_alone(learnt, kind):
    model = load_model(learnt("nllb") / "model")
    config, settings, backend = model.generation_config.to_dict(), settings_of(model), kind(model, "fp32")
    directed, batches = (
        [settings.starting_with(7), settings.starting_with(8), settings],
        [[[5, 6, settings.eos_token_id]]],
    )
    assert [next(backend.best(batches, each))[0] for each in directed] == [7, 8, config["forced_bos_token_id"]]
    assert model.generation_config.to_dict() == config


@pytest.mark.parametrize(
    ("cublas", "reason"), [("libabsent.so.12", "pip install nvidia-cublas-cu12"), ("libm.so.6", "CUDA")]
)
def test_generate_decodes_where_ctranslate2_cannot_use_the_gpu(learnt, monkeypatch, caplog, cublas, reason):
    """A library that loads stands in for cuBLAS, so that CTranslate2 itself gets to refuse a GPU that is not there."""
    model, placement = load_model(learnt("t5") / "model"), torch_backends._placement
    monkeypatch.setattr(ct2, "CUBLAS", cublas)
    monkeypatch.setattr(torch_backends, "_placement", lambda _: placement(torch.device("cuda", 99)))
    monkeypatch.setattr(logging.getLogger("regraft"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "regraft"):
        assert fastest_backend(model, "fp32").name == "transformers"
    assert reason in caplog.text


@pytest.mark.parametrize("kind", [Generate, Converted])
def test_a_batch_that_does_not_fit_is_searched_in_halves(learnt, monkeypatch, kind):
    model = load_model(learnt("t5") / "model")
    backend, settings, end = kind(model, "fp32"), settings_of(model), model.config.eos_token_id
    batch = [[token, token + 1, end] for token in range(260, 265)]
    expected = [next(backend.best([[source]], settings)) for source in batch]
    owner, method = (Generate, "_generate") if kind is Generate else (CT2Backend, "_submit")
    unlimited, room = getattr(owner, method), 1

    def limited(self, sources, *rest, **options):
        if len(sources) > room:
            raise RuntimeError("CUDA failed with error out of memory")
        return unlimited(self, sources, *rest, **options)

    monkeypatch.setattr(owner, method, limited)
    if kind is Converted:
        backend.device_type = "cuda"
    assert list(backend.best([batch], settings)) == expected
    room = 0
    with pytest.raises(RuntimeError, match="out of memory"):
        list(backend.best([batch], settings))


@pytest.mark.gpu
@pytest.mark.parametrize("kind", UPDATES)
def test_ctranslate2_on_a_gpu_gives_the_outputs_of_generate(learnt, kind):
    try:
        ct2.load_cublas()
    except ValueError as error:
        pytest.skip(f"CTranslate2: {error}")
    experiment = learnt(kind)
    translator, sources = Translator(experiment, raw=True), lines(experiment / "test.src")
    assert fastest_backend(load_model(experiment / "model").cuda(), "fp32").translator.device == "cuda"
    assert translator.translate(sources) == translate(experiment / "model", sources)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_torch_keeps_its_threads_beside_ctranslate2(parents, precision):
    torch.set_num_threads(3)
    model = load_model(parents["t5"])
    model.config.decoder_start_token_id = 0
    assert Converted(model, precision).translator.num_translators == torch.get_num_threads() == 3
