"""What the evaluate step chooses for the search: from scripted beams, and in a whole run."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu

from regraft.base.choices import Choices
from regraft.batches.token_store import ID, PackedPairs, write_tokens
from regraft.config.saving import read_saved
from regraft.config.schema import EvaluateConfig
from regraft.corpus.store import as_line
from regraft.inference.backend import Searcher, SearchSettings
from regraft.inference.engine import Engine
from regraft.inference.metrics import resampled_gains
from regraft.models.hardware import CPU
from regraft.models.ranks import Ranks
from regraft.parents.family import Family
from regraft.steps.search_choices import choose_search, length_limit
from regraft.translate import Translator
from regraft.workflow.plan import plan
from runs import read_record
from stock import lines, translate

END = 0
ONE_RANK = Ranks(CPU)
WORDS = ["".join(random.Random(number).choices("abcdefghijklmnopqrstuvwxyz", k=6)) for number in range(200)]


def text_of(ids):
    return " ".join(WORDS[index] for index in ids if index != END)


def sentences(count, length=12):
    return [[*random.Random(row).sample(range(1, len(WORDS)), length), END] for row in range(count)]


def store(folder, **sets):
    """Write sets whose targets equal their sources, as the corpus and tokenize steps do."""
    for stem, rows in sets.items():
        ids, lengths = np.concatenate(rows).astype(ID).tobytes(), np.array([[len(row)] * 2 for row in rows])
        write_tokens(folder, stem, [PackedPairs(ids, ids, lengths, b"")])
        records = (as_line({"source": text_of(row), "target": text_of(row)}) for row in rows)
        (folder / f"{stem}.jsonl").write_bytes(b"".join(records))
    return folder


class Scripted(Searcher):
    """`script` makes a beam of the right output, and of the guard's size."""

    name = device_type = "cpu"

    def __init__(self, script):
        self.script, self.searched = script, []

    def beams(self, batches, settings):
        for source in (source for batch in batches for source in batch):
            self.searched.append((settings.no_repeat_ngram_size, source))
            yield self.script(source, settings.no_repeat_ngram_size)


def choose(folder, script, ranks=ONE_RANK, **keys):
    """Return the values that were chosen, and each search of a sentence with its guard."""
    cfg, backend, choices = EvaluateConfig(max_tokens=200, **keys), Scripted(script), Choices()
    settings = SearchSettings(num_beams=cfg.beam, eos_token_id=END, no_repeat_ngram_size=cfg.no_repeat_ngram or 0)
    engine = Engine(Family(name="any"), SimpleNamespace(decode=text_of), None, backend, settings)
    choose_search(cfg, engine, folder, folder, ranks, choices)
    return {key.removeprefix("evaluate."): choice["value"] for key, choice in choices.items()}, backend.searched


def right(ids, guard):
    return [(ids, -1.0), ([*ids[:6], END], -2.5)]


def too_short(ids, guard):
    """The whole sentence wins from a penalty of 1 + log(1.5) / log(13 / 7) = 1.65."""
    return [([*ids[:6], END], -1.0), (ids, -1.5)]


def too_long(ids, guard):
    """The right output wins up to a penalty of 1 - log(1.1) / log(19 / 13) = 0.75."""
    return [([*ids[:-1], *range(1, 7), END], -1.0), (ids, -1.1)]


def merely_longer(ids, guard):
    """The second output has two more of the right words and three wrong ones: chrF rises by more than BLEU falls."""
    return [([*ids[:10], END], -1.0), ([*ids[:12], *range(1, 4), END], -1.1)]


def rarely_too_short(ids, guard):
    return (too_short if ids == sentences(1)[0] else right)(ids, guard)


def looping(ids, guard):
    return [(ids[:3] * 9, -0.1)] if ids[0] % 2 and not guard else too_short(ids, guard)


@pytest.mark.parametrize(("script", "penalty"), [(right, 1), (too_short, 2), (too_long, 0.5), (rarely_too_short, 1)])
def test_one_search_finds_the_nearest_penalty_that_is_clearly_better(tmp_path, script, penalty):
    chosen, searched = choose(store(tmp_path, dev=sentences(50)), script)
    assert chosen == {"length_penalty": penalty, "no_repeat_ngram": 0}
    assert len(searched) == 50


def test_a_gain_in_chrf_does_not_make_up_for_a_loss_in_bleu(tmp_path):
    dev = sentences(50)
    references = [[*map(text_of, dev)]]
    short, long = ([text_of(merely_longer(ids, 0)[rank][0]) for ids in dev] for rank in (0, 1))
    chrf, bleu = (
        score(long, references).score - score(short, references).score
        for score in (sacrebleu.corpus_chrf, sacrebleu.corpus_bleu)
    )
    assert chrf > -bleu > 0
    assert resampled_gains(short, [long], references)[0, :, 0] == pytest.approx([chrf, bleu])
    assert choose(store(tmp_path, dev=dev), merely_longer)[0]["length_penalty"] == 1


def test_outputs_that_are_too_short_may_grow_at_a_smaller_loss_in_bleu(tmp_path):
    def fuller(ids, guard):
        """The second output has all the right words, but the last four backwards."""
        return [([*ids[:9], END], -1.0), ([*ids[:8], *ids[11:7:-1], END], -1.2)]

    dev = sentences(50)
    short, full = ([text_of(fuller(ids, 0)[rank][0]) for ids in dev] for rank in (0, 1))
    chrf, bleu = resampled_gains(short, [full], [[*map(text_of, dev)]])[0, :, 0]
    assert chrf > -bleu > 0
    assert choose(store(tmp_path, dev=dev), fuller)[0]["length_penalty"] == 2


def test_only_the_sentences_that_loop_are_searched_again(tmp_path):
    dev = sentences(50)
    chosen, searched = choose(store(tmp_path, dev=dev), looping)
    assert chosen == {"length_penalty": 2, "no_repeat_ngram": 3}
    assert searched[50:] == [(3, ids) for ids in dev if ids[0] % 2]


@pytest.mark.parametrize(("repeated", "guard"), [(2, 3), (4, 6), (8, 0)])
def test_a_guard_leaves_room_for_the_repeats_of_honest_text(tmp_path, repeated, guard):
    train = [ids[:repeated] + ids for ids in sentences(50)]
    assert choose(store(tmp_path, dev=sentences(50), train=train), looping)[0]["no_repeat_ngram"] == guard


@pytest.mark.parametrize(("loops", "guard"), [(4, 0), (5, 3)])
def test_where_many_outputs_loop_any_gain_is_enough_for_a_guard(tmp_path, loops, guard):
    dev = sentences(50)

    def mends_one_loop(ids, guard):
        return [(ids[:3] * 9, -0.1)] if ids in dev[bool(guard) : loops] else right(ids, guard)

    assert choose(store(tmp_path, dev=dev), mends_one_loop)[0]["no_repeat_ngram"] == guard


def test_a_guard_that_mends_nothing_is_not_chosen(tmp_path):
    assert choose(store(tmp_path, dev=sentences(50)), lambda ids, _: looping(ids, 0))[0]["no_repeat_ngram"] == 0


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"length_penalty": 1.0}, {"no_repeat_ngram": 3}),
        ({"beam": 1}, {"no_repeat_ngram": 3}),
        ({"no_repeat_ngram": 0}, {"length_penalty": 2}),
        ({"no_repeat_ngram": 5, "length_penalty": 0.0}, {}),
    ],
)
def test_a_key_that_is_set_or_unused_is_not_chosen(tmp_path, keys, expected):
    chosen, searched = choose(store(tmp_path, dev=sentences(50)), looping, **keys)
    assert (chosen, bool(searched)) == (expected, bool(expected))


@pytest.mark.parametrize(("dev", "train", "size"), [(49, 9, 0), (200, 9, 50), (200, 600, 60), (200, 1000, 80)])
def test_the_sample_is_bounded_and_evenly_spaced(tmp_path, monkeypatch, dev, train, size):
    monkeypatch.setattr("regraft.steps.search_choices.MOST_PIECES", 400)
    rows = sentences(dev, length=4)
    chosen, searched = choose(store(tmp_path, dev=rows, train=[[1, END]] * train), lambda ids, _: [(ids, -1.0)])
    assert chosen == {"length_penalty": 1, "no_repeat_ngram": 0}
    assert [ids for _, ids in searched] == [rows[number * dev // size] for number in range(size)]


def test_three_ranks_share_the_work_and_choose_as_one_does(tmp_path):
    folder, values, barrier = store(tmp_path, dev=sentences(50)), [None] * 3, threading.Barrier(3, timeout=60)

    class Threads(Ranks):
        def gather(self, value):
            barrier.wait()
            values[self.rank] = value
            barrier.wait()
            return list(values)

    chosen, searched = choose(folder, looping)
    with ThreadPoolExecutor(3) as pool:
        by_rank = list(pool.map(lambda rank: choose(folder, looping, Threads(CPU, rank, 3)), range(3)))
    assert [own for own, _ in by_rank] == [chosen] * 3
    assert sorted(each for _, own in by_rank for each in own) == sorted(searched)


@pytest.mark.parametrize(
    ("stem", "model_limit", "limit"),
    [("train", 999, 500), ("dev.news", 999, 500), ("train", 450, 450), ("test", 999, 256), ("test", 99, 99)],
)
def test_the_length_limit_has_room_for_train_and_dev_and_ignores_test(tmp_path, stem, model_limit, limit):
    assert length_limit(store(tmp_path, dev=sentences(1), **{stem: [[1] * 400]}), model_limit)[0] == limit


def test_the_chosen_search_is_stored_and_a_run_from_the_config_has_the_same_baseline(run_steps, tmp_path):
    training = "train.max_steps=3", "train.relative_lr=false", "train.lr=0.005", "baselines.parent=true"
    folders = run_steps("report", *training, "data.dev_size=50", "data.test_size=4", "evaluate.max_length=24")
    experiment = tmp_path / "results" / "experiments" / "en-el"
    choices = read_record(experiment / "metrics.json")["choices"]
    penalty, guard = (choices[f"evaluate.{key}"]["value"] for key in ("length_penalty", "no_repeat_ngram"))
    assert penalty > 1, "a barely trained model stops too soon"
    assert "evaluate.max_length" not in choices
    options = read_record(experiment / "ctranslate2" / "decoding.json")["options"]
    assert (options["length_penalty"], options.get("no_repeat_ngram_size", 0)) == (penalty, guard)
    sources, outputs = lines(experiment / "test.src"), lines(experiment / "test.hyp")
    assert outputs == translate(experiment / "model", sources) == Translator(experiment, raw=True).translate(sources)

    usual = json.loads((folders["evaluate_parent"] / "generation_config.json").read_bytes())
    assert (usual["length_penalty"], usual.get("no_repeat_ngram_size"), usual["max_length"]) == (1, None, 24)
    again = read_saved(experiment / "config.yaml")
    assert (again.evaluate.length_penalty, again.evaluate.no_repeat_ngram) == (penalty, guard)
    assert plan(again, tmp_path / "results")["evaluate_parent"].settings["cfg"] == EvaluateConfig(
        max_length=24, delivered=False
    )
