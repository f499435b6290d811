from unicodedata import normalize

import pytest
import sacrebleu

from regraft.inference.metrics import (
    bleu_tokenizer_for,
    bleu_tokenizer_in,
    chrf,
    paired_test,
    paired_test_over_seeds,
    score,
)
from regraft.inference.unseen import score_unseen
from regraft.reports.comparison import System, compare
from regraft.reports.experiments import ScoredSet


@pytest.mark.parametrize(
    ("references", "tokenizer"),
    [
        pytest.param(["ང་ཆུ་འཐུང་དོ།"], "char", id="Dzongkha"),
        pytest.param(["ฉันดื่มน้ำ"], "char", id="Thai"),
        pytest.param(["ខ្ញុំផឹកទឹក"], "char", id="Khmer"),
        pytest.param(["ຂ້ອຍດື່ມນ້ຳ"], "char", id="Lao"),
        pytest.param(["ရေသောက်တယ်"], "char", id="Burmese"),
        pytest.param(["水を飲みます。", "設定", "保存"], "char", id="Japanese"),
        pytest.param(["我喝水。"], "zh", id="Chinese"),
        pytest.param(["调用 <code>os.path.expanduser()</code>", "OK", ""], "zh", id="Chinese with code"),
        pytest.param(["我喝水。"] * 9 + ["她叫さくら。"], "zh", id="Chinese with a Japanese name"),
        pytest.param(["물을 마셔요."], "13a", id="Korean"),
        pytest.param(["Wǒ hē shuǐ."], "13a", id="Pinyin"),
        pytest.param(["I drink water."] * 9 + ["It is written 水."], "13a", id="English that quotes Chinese"),
        pytest.param([""], "13a", id="empty"),
    ],
)
def test_bleus_tokenizer_goes_by_the_script(references, tokenizer):
    assert bleu_tokenizer_for(references) == tokenizer


@pytest.mark.parametrize(("given", "used"), [(None, "char"), ("13a", "13a"), ("intl", "intl")])
def test_the_references_choose_the_tokenizer_unless_one_is_given(given, used):
    outputs, references = ["ང་ཆུ་འཐུང་ཡི།"], [["ང་ཆུ་འཐུང་དོ།"]]
    scores = score(outputs, references, bleu_tokenizer=given)
    assert scores["bleu"] == sacrebleu.corpus_bleu(outputs, references, tokenize=used).score
    assert bleu_tokenizer_in(scores["signatures"]) == used


def test_the_paired_test_takes_the_same_tokenizer():
    systems, references = (["ฉันดื่มน้ำชา"] * 9, ["เขากินข้าว"] * 9), [["ฉันดื่มน้ำ"] * 9]
    assert paired_test(*systems, references)["bleu"] < 0.01
    assert paired_test(*systems, references, bleu_tokenizer="13a")["bleu"] == 1


def test_a_comparison_scores_both_with_the_tokenizer_of_the_first(tmp_path):
    outputs, references = ["ฉันดื่มน้ำชา"], [["ฉันดื่มน้ำ"]]

    def experiment(tokenizer):
        scores = score_unseen(outputs, references, [], bleu_tokenizer=tokenizer)
        return System(tokenizer, [{"test": ScoredSet("test", scores, ["a"], outputs, references, ())}])

    *_, bleu = compare(experiment("char"), experiment("13a"), tmp_path)
    assert bleu[1:] == ["BLEU", "80.7", "80.7", "+0.0", "1.000", "may be chance"]


COMPOSED = ["Tôi đã uống hết nước rồi.", "나는 오늘 아침에 물을 마셨다", "Ọmọ náà ń jẹ oúnjẹ"]
DECOMPOSED = [normalize("NFD", text) for text in COMPOSED]


@pytest.mark.parametrize(("outputs", "references"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_the_normal_form_changes_no_score(outputs, references):
    scores = score(outputs, [["x"] * 3, references], wanted=["chrf++", "ter"])
    assert [round(scores[name]) for name in ("chrf", "chrf++", "bleu", "exact_match", "ter")] == [*[100] * 4, 0]
    assert chrf(outputs, [references]) == 100
    assert paired_test(outputs, references, [references])["chrf"] == 1
    assert paired_test_over_seeds([outputs], [references], [references], bleu_tokenizer="13a")["chrf"] == 1


def test_a_comparison_matches_sets_in_any_normal_form_and_trusts_no_stored_score(tmp_path):
    def experiment(references):
        scores = score_unseen(COMPOSED, [references], []) | {"chrf": 14.3}
        return System("name", [{"test": ScoredSet("test", scores, [*"abc"], COMPOSED, [references], ())}])

    assert compare(experiment(DECOMPOSED), experiment(COMPOSED), tmp_path)[1][1:4] == ["chrF", "100.0", "100.0"]


def test_a_compatibility_form_is_another_text():
    assert score(["5 m2"], [["5 m²"]])["exact_match"] == 0
