"""`translate` and `analyze` on a whole project."""

import json

import pytest

from regraft.cli import analyze, main
from regraft.parents.model_folder import ModelFolder
from writers import write_tree

HEADER = 'msgid ""\nmsgstr ""\n"Language: cs\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n\n'
PROJECT = {
    "app/locale/app.pot": 'msgid "Open the door"\nmsgstr ""\n\nmsgid "An odd <script>text"\nmsgstr ""\n',
    "app/locale/cs/LC_MESSAGES/app.po": HEADER + 'msgid "Open the door"\nmsgstr "Otevři"\n',
    "app/web/en.json": '{"a": "Open the door", "b": "Shut the red door now", "c": "Run away", "d": "Run away"}',
    "app/web/de.json": '{"a": "Tür"}',
    "app/res/values/strings.xml": '<resources><string name="a">Sit down</string></resources>',
    "app/package.json": '{"name": "Some app"}',
}
TARGETS = ["locale/cs/LC_MESSAGES/app.po", "res/values-cs/strings.xml", "web/cs.json"]


@pytest.fixture
def project(model, tmp_path):
    return write_tree(tmp_path, PROJECT) / "app"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_tree_is_filled_with_one_load_and_one_summary(project, model, capsys):
    before = contents(project)
    assert main(["translate", "model", "app"]) == 0
    after = contents(project)
    assert sorted(name for name in after if after[name] != before.get(name)) == TARGETS and model.loaded == 1
    assert "Otevři" in after[TARGETS[0]] and "SIT DOWN" in after[TARGETS[1]] and "RUN AWAY" in after[TARGETS[2]]
    assert capsys.readouterr().err.count("files: 3 done, 2 left out as not of this pair; messages: 6 translated") == 1
    assert main(["translate", "model", "app"]) == 0 and contents(project) == after and model.loaded == 1


def test_another_folder_gets_the_outputs_with_what_was_translated(project, tmp_path):
    before = contents(project)
    assert main(["translate", "model", "app", "-o", "out"]) == 0
    output = contents(tmp_path / "out")
    assert sorted(output) == TARGETS and "Otevři" in output[TARGETS[0]] and contents(project) == before


def test_a_broken_file_is_named_and_the_others_are_done(project, capsys):
    (project / "web/cs.json").write_text('{"a": ')
    assert main(["translate", "model", "app"]) == 2
    error = capsys.readouterr().err
    assert "error: app/web/cs.json" in error and "2 done, 1 failed" in error and "--overwrite" not in error
    assert (project / "web/cs.json").read_text() == '{"a": ' and (project / TARGETS[1]).exists()


def test_a_folder_is_never_overwritten(project):
    before = contents(project)
    assert main(["translate", "model", "app", "--overwrite"]) == 2 and contents(project) == before
    assert main(["translate", "model", "app", "--overwrite", "-o", "app"]) == 0
    assert "Otevři" in contents(project)[TARGETS[0]]


def test_the_reviewers_page_has_the_doubtful_first_and_text_stays_text(project, tmp_path):
    assert main(["translate", "model", "app", "--confidence", "review.jsonl"]) == 0
    first = json.loads((tmp_path / "review.jsonl").read_text().splitlines()[0])
    assert (first["file"], first["problems"]) == ("app/locale/app.pot", ["far too long"])
    page = (tmp_path / "review.html").read_text()
    assert page.index("An odd &lt;script&gt;text") < page.index("<mark>far too long") < page.index("Sit down")


def test_the_page_replaces_no_other_file(project, tmp_path):
    (tmp_path / "review.html").write_text("mine")
    assert main(["translate", "model", "app", "--confidence", "review.jsonl"]) == 0
    assert (tmp_path / "review.html").read_text() == "mine"


def test_analyze_counts_each_kind_and_writes_nothing(project, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(analyze, "open_model", lambda name, _: ModelFolder(tmp_path / name))
    monkeypatch.setattr(analyze, "load_export", lambda *_: None)
    (tmp_path / "old.tsv").write_text("en\tcs\nShut the blue door now\tZavři\n")
    before = contents(project)
    assert main(["analyze", "model", "app", "--memory=old.tsv", "--source-lang=en", "--target-lang=cs", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert {kind: (*counts.values(),) for kind, counts in record["total"].items() if counts["segments"]} == {
        "translated": (1, 3),
        "exact": (1, 3),
        "near 75% or more": (1, 5),
        "repetitions": (1, 2),
        "new": (3, 7),
    }
    assert [*record["files"]] == [f"app/{name}" for name in TARGETS] and contents(project) == before
