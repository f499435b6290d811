"""A resumed run reports on steps that an earlier release finished."""

import shutil

from runs import read_record

QUICK = "train.max_steps=1", "evaluate.max_length=3", "export.enabled=false", "evaluate.dev=true", "data.test_size=6"


def test_the_report_has_todays_entries_for_a_released_training_and_score(run_steps, released, tmp_path):
    (news := tmp_path / "news.tsv").write_text("".join(f"dog {number}\tσκύλος {number}\n" for number in range(6)))
    settings = *QUICK, "data.dev_size=6", f"data.tests.news={news}"
    folders = run_steps("score", *settings)
    for step, release in {"train": "defb815", "score": "113f38e"}.items():
        shutil.copy(released / "stats" / f"{release}-{step}.json", folders[step] / "stats.json")
    run_steps("report", *settings)
    metrics = read_record(tmp_path / "results" / "experiments" / "en-el" / "metrics.json")
    assert (metrics["train"]["steps"], metrics["train"]["start"]) == (50, None)
    assert [metrics["tests"]["news"][key] for key in ("name", "seen", "seen_lines")] == ["news", 0, []]
