"""Which characters reach a model, in both engines' tokenizers, where SentencePiece normalises the text."""

import json

import pytest
import sentencepiece
from transformers import MarianTokenizer

from regraft.inference.engine import Engine
from regraft.inference.export_engine import _load_tokenizer
from regraft.parents.family import Family
from regraft.realtext.shield import Shield, marks_in
from regraft.vocabulary.hf_tokenizer import StockTokenizer

NORMALISED = ["ฉันทำงาน", "من می\u200cخواهم", "Ես և դու", "the ﬁle", "ｶﾒﾗ ｶﾞｽ", "el 1º", "ＵＳＢ１２", "क्\u200dष"]


@pytest.fixture(scope="module", params=["export", "torch"])
def engine(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    with (folder / "source.spm").open("wb") as file:
        text = iter([*NORMALISED, "0 TM R 👩 💻"])
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=text, model_writer=file, model_type="char", character_coverage=1, minloglevel=2
        )
    model = sentencepiece.SentencePieceProcessor(str(folder / "source.spm"))
    pieces = [*map(model.id_to_piece, range(len(model))), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    stock = MarianTokenizer(*(str(folder / name) for name in ("source.spm", "source.spm", "vocab.json")))
    stock.save_pretrained(saved := folder / "saved")
    tokenizer = _load_tokenizer(saved, pieces, pieces) if request.param == "export" else StockTokenizer(stock)
    return Engine(Family(name="any"), tokenizer, prompt=None, backend=None, settings=None)


@pytest.mark.parametrize("text", NORMALISED)
def test_letters_that_the_tokenizer_normalises_reach_the_model(engine, text):
    marked = Shield().protect(text, engine.can_read)
    assert not marks_in(marked) and engine.tokenizer.encode(marked) == engine.tokenizer.encode(text)


@pytest.mark.parametrize("part", ["жук", "ｿ", "™", "ℝ", "👩\u200d💻", "\u200f"])
def test_what_would_be_lost_on_the_way_stays_hidden(engine, part):
    marked = Shield().protect(f"the {part} el", engine.can_read)
    assert marked == f"the {''.join(marks_in(marked))} el"
