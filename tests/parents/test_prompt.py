"""What a family puts around a text."""

from dataclasses import dataclass

import pytest
import torch
from torch.nn.functional import pad
from transformers import LlamaConfig, LlamaForCausalLM

from regraft.batches.token_store import TokenizedPairs
from regraft.inference.torch_engine import load_engine
from regraft.parents.direction import Direction
from regraft.parents.families import FAMILIES
from regraft.parents.family import Family, TableNames
from regraft.parents.prompt import Prompt
from regraft.translate import Translator
from regraft.vocabulary.hf_tokenizer import StockTokenizer, copy_tokenizer, load_tokenizer, read_vocabulary
from stock import lines
from toy import toy_pairs, write_lines


@pytest.mark.parametrize("kind", ["t5", "marian", "m2m100", "nllb", "bart"])
def test_training_stores_the_ids_that_the_prompt_gives(run_shared, parents, tmp_path, kind):
    pairs = toy_pairs(403)[400:]
    settings = "vocab.mode=keep", "parent.prefix=go: ", "data.tag=law"
    folders = run_shared("tokenize", *settings, parent=parents[kind], test=write_lines(tmp_path / "test", pairs))
    folder, stored = folders["vocab"] / "tokenizer", TokenizedPairs(folders["tokenize"], "test")
    family, tokenizer = read_vocabulary(folder).family, StockTokenizer(load_tokenizer(folder))
    prompt = family.prompt(tokenizer, "go: ", Direction("en", "el", "law"), any_script=True)
    assert [stored.source[row] for row in stored.rows] == [prompt.source_ids(source) for source, _ in pairs]
    assert prompt.target_token == (stored.target[0][0] if kind in ("m2m100", "nllb") else None)


@dataclass(frozen=True)
class Request(Prompt):
    language: str | None = None

    def source_ids(self, text, context=()):
        return self.encode(" ".join([*context, f"{self.tag} for {text} in {self.language} is"]))


class DecoderOnly(Family):
    """A made-up family, whose one stack reads the source and goes on with the target."""

    def prompt(self, tokenizer, prefix, direction, any_script=False):
        return Request(tokenizer.encode, prefix, direction.tag, language=direction.target)

    def embeddings(self, model):
        return (model.get_input_embeddings().weight,) * 2

    def logits(self, model, source, target):
        ids = torch.cat([padded_in_front(model, source), target], dim=1)
        is_token = ids != model.config.pad_token_id
        logits = model(ids, attention_mask=is_token, position_ids=is_token.cumsum(dim=1) - 1).logits
        return logits[:, source.shape[1] - 1 : -1]

    def generate(self, model, source, generation_config):
        source = padded_in_front(model, source)
        generation_config.max_length += source.shape[1] - 1
        is_token = source != model.config.pad_token_id
        return model.generate(source, generation_config, attention_mask=is_token)[:, source.shape[1] :]


def padded_in_front(model, source):
    rows = (row[row != model.config.pad_token_id] for row in source)
    return torch.stack([pad(row, (source.shape[1] - len(row), 0), value=model.config.pad_token_id) for row in rows])


@pytest.fixture
def decoder_only(parents, tmp_path, monkeypatch):
    """Register the family, and return the folder of a tiny Llama that has T5's tokenizer."""
    family = DecoderOnly(
        name="Llama",
        model_class="AutoModelForCausalLM",
        tables=TableNames(shared="model.embed_tokens.weight"),
        layer_count_keys={"decoder": "num_hidden_layers"},
        dropout_key="attention_dropout",
        minor_dropout_keys=(),
    )
    monkeypatch.setitem(FAMILIES, "llama", family)
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=400, pad_token_id=0, initializer_range=0.2, **shape)
    LlamaForCausalLM(config).save_pretrained(tmp_path / "llama")
    copy_tokenizer(parents["t5"], tmp_path / "llama")
    return tmp_path / "llama"


def test_a_decoder_only_family_goes_through_the_same_steps(run_steps, decoder_only, tmp_path):
    pairs = [("horse tree book", "νερό"), ("dog", "γάτα ψωμί"), ("cat milk", "σπίτι")]
    once, repeated = write_lines(tmp_path / "once", pairs), write_lines(tmp_path / "repeated", pairs * 3)
    settings = [
        *("data.keep_overlap=true", "clean.duplicates=false", "data.tag=law", "evaluate.max_length=16"),
        *("train.lr=0.007", "train.warmup_steps=2", "train.max_steps=50", "export.enabled=false"),
    ]
    folders = run_steps("report", *settings, parent=decoder_only, train=repeated, dev=once, test=once)
    experiment, (sources, targets) = tmp_path / "results" / "experiments" / "en-el", zip(*pairs, strict=True)
    tokenizer, stored = load_tokenizer(experiment / "model"), TokenizedPairs(folders["tokenize"], "test")
    assert tokenizer.decode(stored.source[1]) == "law for dog in el is</s>"
    assert lines(experiment / "test.hyp") == list(targets)
    translator = Translator(experiment)
    assert translator.translate(sources) == list(targets)
    assert translator._engine.prompt.source_ids("dog") == stored.source[1]


def test_the_prompt_gets_each_sentences_context(decoder_only, monkeypatch):
    engine = load_engine(decoder_only, 1, "fp32").for_direction(Direction("en", "el", "law"))
    monkeypatch.setattr(engine.backend, "beams", lambda batches, _: ([(ids, 0.0)] for each in batches for ids in each))
    found = engine.translate(["dog", "cat"], contexts=[["a fox", "milk"], []])
    assert [best.text for [best] in found] == ["a fox milk law for dog in el is", "law for cat in el is"]
