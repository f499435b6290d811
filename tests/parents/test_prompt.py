"""What a family puts around a text."""

import pytest

from regraft.batches.token_store import TokenizedPairs
from regraft.parents.direction import Direction
from regraft.vocabulary.hf_tokenizer import StockTokenizer, load_tokenizer, read_vocabulary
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
