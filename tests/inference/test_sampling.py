"""The choice among samples."""

from dataclasses import replace

import pytest
import torch
from test_search import UPDATES, learnt, settings_for  # noqa: F401

from regraft.base.errors import InputError
from regraft.inference.engine import by_consensus
from regraft.inference.sampling import Sampler
from regraft.inference.torch_backends import settings_of
from regraft.models.io import load_model, logits_for
from regraft.realtext.sentence_translator import Hypothesis
from regraft.reports.summary import summary
from regraft.translate import Translator
from runs import read_record
from stock import lines


def test_the_sample_that_agrees_most_wins_over_the_likeliest():
    texts = "the dog runs fast", "a dog runs home", "the dog runs home", "the cat runs home"
    samples = [Hypothesis("", -0.1), *(Hypothesis(text, -2.0) for text in texts)]
    ranked = [sample.text for sample in by_consensus(samples)]
    assert (ranked[0], ranked[-1]) == ("the dog runs home", "")


@pytest.mark.parametrize("kind", UPDATES)
def test_samples_have_the_models_own_probabilities(learnt, kind):  # noqa: F811
    model = load_model(learnt(kind) / "model")
    settings, source = settings_of(model), [7, 9, 8, model.config.eos_token_id]
    first = settings.forced_bos_token_id
    [samples] = Sampler(model, 16, "fp32").beams([[source]], settings)
    assert len({len(ids) for ids, _ in samples}) > 1
    for ids, mean in samples:
        assert first in (None, ids[0]) and first not in ids[1:]
        logits = logits_for(model, torch.tensor([source]), torch.tensor([ids]))[0]
        logits[:, [*([] if first is None else [first]), *(settings.suppress_tokens or ())]] = -torch.inf
        losses = torch.nn.functional.cross_entropy(logits, torch.tensor(ids), reduction="none")
        assert mean == pytest.approx(-losses[first is not None :].sum().item() / len(ids), abs=1e-4)


@pytest.mark.parametrize(("kind", "max_length"), [("t5", 4), ("marian_separate", 20), ("nllb", 4), ("bart", 20)])
def test_a_source_gets_the_same_samples_in_a_batch_as_alone(learnt, kind, max_length):  # noqa: F811
    model = load_model(learnt(kind) / "model")
    settings = replace(settings_of(model), max_length=max_length)
    sources = [[*range(7, 7 + length), model.config.eos_token_id] for length in (1, 6, 3, 9, 2)]
    sampler = Sampler(model, 64, "fp32")  # so many that the batch is divided
    together, alone = sampler.beams([sources], settings), sampler.beams([[source] for source in sources], settings)
    for samples, expected in zip(together, alone, strict=True):
        assert [ids for ids, _ in samples] == [ids for ids, _ in expected]
        assert [mean for _, mean in samples] == pytest.approx([mean for _, mean in expected], abs=1e-4)
        assert max(len(ids) for ids, _ in samples) < max_length


def test_a_run_scores_the_choice_beside_beam_search_and_translate_repeats_it(shared_steps):
    settings = *settings_for("nllb"), "evaluate.samples=8", "name=sampled"
    experiment = shared_steps("report", *settings, kind="nllb")["report"].parents[2] / "experiments/sampled"
    sources, chosen = lines(experiment / "test.src"), lines(experiment / "test.mbr")
    translator = Translator(experiment, raw=True, samples=8)
    assert translator.translate(sources[::-1][:9]) == chosen[::-1][:9]
    assert Translator(experiment, raw=True).translate(sources) == lines(experiment / "test.hyp") != chosen
    scores = read_record(experiment / "metrics.json")["test"]
    assert f"chrF {scores['mbr']['chrf']:.1f} (" in summary(experiment).partition(": chosen among")[0].splitlines()[-1]
    assert "{name}" in Translator(experiment, samples=8).translate(["dog {name} cat"])[0]
    with pytest.raises(InputError, match="from 2 to 256, not 1"):
        Translator(experiment, samples=1)
