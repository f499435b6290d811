"""Searching with a decoder-only model, in both libraries, against stock transformers."""

from dataclasses import replace

import pytest
import torch
from tiny_decoders import DECODERS
from transformers import AutoModelForCausalLM

from regraft.base.errors import InputError
from regraft.inference import ct2
from regraft.inference.backend import SearchSettings
from regraft.inference.sampling import Sampler
from regraft.inference.torch_backends import Converted, Generate
from regraft.inference.torch_engine import load_engine, load_with_tokenizer
from regraft.models.hardware import CPU
from regraft.parents.direction import Direction
from regraft.translate import Translator

SOURCES = [[5, 9, 14, 7], [8, 20], [11, 6, 30, 4], [9, 21, 22, 23, 24, 25, 26, 27, 28, 29, 12]]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("kind", DECODERS)
def test_both_backends_find_what_transformers_finds_for_each_prompt_alone(parents, kind, device):
    model, _ = load_with_tokenizer(parents[kind], torch.device(device))
    stock = AutoModelForCausalLM.from_pretrained(parents[kind], dtype=torch.float32, use_kernels=False)
    plain = {"do_sample": False, "repetition_penalty": 1.0, "max_new_tokens": 7}
    # A random model never ends, so the end token becomes one that it writes.
    end = model.config.eos_token_id = int(stock.generate(torch.tensor(SOURCES[:1]), **plain, eos_token_id=None)[0, -3])
    try:
        ct2.load_cublas()
    except ValueError:  # CTranslate2 then stays on the CPU, and transformers is still tried on the GPU
        model.cpu()
    backends = Converted(model, "fp32"), Generate(model.to(device))
    for beam in (1, 3):
        given = {"num_beams": beam, "early_stopping": True, "eos_token_id": end}
        expected = [stock.generate(torch.tensor([ids]), **plain, **given)[0, len(ids) :].tolist() for ids in SOURCES]
        of_ct2, of_torch = ([*each.beams([SOURCES], SearchSettings(max_length=8, **given))] for each in backends)
        assert [found[0][0] for found in of_ct2] == [found[0][0] for found in of_torch] == expected
        assert [found[0][1] for found in of_ct2] == pytest.approx([found[0][1] for found in of_torch], abs=1e-3)
    outputs = [[7, 8, end], [end]]
    assert backends[0].scores(SOURCES[0], outputs) == pytest.approx(backends[1].scores(SOURCES[0], outputs), abs=1e-3)


def test_a_ban_on_repeats_leaves_the_model_free_to_copy_its_source(parents):
    model, _ = load_with_tokenizer(parents["gemma"], CPU)  # its large embeddings make it repeat the last token
    settings = SearchSettings(max_length=6, eos_token_id=model.config.eos_token_id)
    for backend in Converted(model, "fp32"), Generate(model):
        assert next(backend.best([[[9, 9, 9]]], settings)) == [9] * 5
        found = next(backend.best([[[9, 9, 9]]], settings.without_repeats(2)))
        assert found[:2] == [9, 9] and found[2] != 9


@pytest.mark.parametrize("kind", ["smollm", "gemma3", "gpt2"])
def test_samples_have_the_probabilities_that_the_model_gives_them(parents, kind):
    model, _ = load_with_tokenizer(parents[kind], CPU)
    settings = SearchSettings(max_length=6, eos_token_id=model.config.eos_token_id)
    for source, samples in zip(SOURCES, Sampler(model, 3, "fp32").beams([SOURCES], settings), strict=True):
        expected = Generate(model).scores(source, [ids for ids, _ in samples])
        assert [mean * len(ids) for ids, mean in samples] == pytest.approx(expected, abs=1e-3)


def test_a_general_model_is_told_the_languages_and_never_samples(parents):
    with pytest.raises(InputError, match="Give the target language"):
        Translator(parents["qwen2"])
    engine = load_engine(parents["qwen2"], 2, "fp32").for_direction(Direction("en", "el"))
    engine = replace(engine, settings=replace(engine.settings, max_length=5))
    prompt = engine.tokenizer.decode(engine.prompt.source_ids("dog"), "source")
    assert prompt.startswith("user\nTranslate the following text from English into Greek.")
    assert engine.backend.name == "ctranslate2" and engine.translate(["dog"]) == engine.translate(["dog"])
    assert engine.can_read("γ") and engine.can_read("+") and not engine.can_read("🙂")
