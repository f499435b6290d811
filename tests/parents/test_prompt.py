"""What a family puts around a text."""

import shutil
from dataclasses import dataclass

import pytest

from regraft.batches.token_store import TokenizedPairs
from regraft.inference.torch_engine import StockTokenizer
from regraft.parents.direction import Direction
from regraft.parents.families import FAMILIES
from regraft.parents.family import Family
from regraft.parents.prompt import Prompt
from regraft.translate import Translator
from regraft.vocabulary.hf_tokenizer import load_tokenizer, read_vocabulary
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


def test_a_new_family_decides_what_its_model_reads(parents, tmp_path, monkeypatch):
    read = []

    @dataclass(frozen=True)
    class Request(Prompt):
        def source_ids(self, text):
            read.append(f"{self.prefix}{text}?")
            return self.encode(read[-1])

    class Asking(Family):
        def prompt(self, tokenizer, prefix, direction, any_script):
            return Request(tokenizer.encode, f"In {direction.target}: ")

    monkeypatch.setitem(FAMILIES, "t5", Asking(**vars(FAMILIES["t5"])))
    folder = shutil.copytree(parents["t5"], tmp_path / "model")
    (folder / "generation_config.json").write_text('{"max_length": 3, "eos_token_id": 1, "decoder_start_token_id": 0}')
    Translator(folder, target_lang="el", raw=True).translate(["dog"])
    assert set(read) == {"In el: dog?"}
