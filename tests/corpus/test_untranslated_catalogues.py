"""`--train locale/*.po` may take catalogues without any translation."""

from runs import read_record
from toy import toy_pairs


def test_an_untranslated_catalogue_among_others_is_counted(run_steps, tmp_path):
    for name, pairs in {"new": [("dog", ""), ("cat", "")], "done": dict(toy_pairs(80)).items()}.items():
        messages = (f'msgid "{source}"\nmsgstr "{target}"\n' for source, target in pairs)
        (tmp_path / f"{name}.po").write_text("\n".join(messages), encoding="utf-8")
    settings = [f"data.corpora.done={tmp_path / 'done.po'}", "train.max_steps=2", "evaluate.max_length=3"]
    for mode, last in ("concat", "report"), ("weights", "train"):
        folders = run_steps(last, *settings, f"mix.mode={mode}", "export.enabled=false", train=tmp_path / "new.po")
    assert read_record(folders["corpus"] / "stats.json")["corpora"]["train"]["dropped"] == {"untranslated": 2}
