import pytest

from regraft.realtext.labels import CHECK, REWRITE, USABLE, calibrate, label_of
from regraft.realtext.translation import EXACT, Translation


def test_the_limits_part_the_dev_set_despite_a_few_outliers():
    confidences, scores = [row / 100 for row in range(90)], [20] * 30 + [60] * 30 + [95] * 30
    scores[5], scores[80] = 100, 0
    assert calibrate(confidences, scores) == {"usable": 0.6, "rewrite": 0.3}


def test_a_model_that_is_never_good_calls_nothing_usable():
    assert calibrate([row / 60 for row in range(61)], [10] * 61)["usable"] > 1


def test_a_tiny_dev_set_gives_no_limits():
    assert calibrate([0.1, 0.9], [0, 100]) is None


@pytest.mark.parametrize(
    ("translation", "label"),
    [
        (Translation("a", 0.9), USABLE),
        (Translation("a", 0.9, ("far too long",)), CHECK),
        (Translation("a", 0.5), CHECK),
        (Translation("a", 0.1), REWRITE),
        (Translation("a", 0.9, ("loop",)), REWRITE),
        (Translation("a", 0.1, match=EXACT), USABLE),
    ],
)
def test_a_problem_counts_before_the_confidence(translation, label):
    assert label_of(translation, {"usable": 0.6, "rewrite": 0.3}) == label
