"""What `regraft translate` withholds, what it saves of an interrupted run, and outputs that do not fit the disk."""

import json
import os
import resource
import sqlite3
import subprocess
import sys

import pytest

from regraft.cli import main
from shouting import before_and_after, shout

UNITS = "<trans-unit><source>bad</source></trans-unit><trans-unit><source>odd</source>«→{}»</trans-unit>".format(
    '<target state="needs-review-translation" state-qualifier="mt-suggestion">ODD</target>'
)


@pytest.mark.parametrize(
    ("name", "marked", "arguments"),
    [
        ("a.en", "«bad→»\n«odd→ODD»\n", []),
        ("a.txt", "bad\n\n«odd→ODD»\n", ["--paragraphs"]),
        ("a.md", "# bad\n«odd→ODD»\n", []),
        ("a.csv", "en«→,cs»\nbad«→,»\nodd«→,ODD»\n", []),
        ("a.xlf", f'<xliff><file target-language="cs">{UNITS}</file></xliff>', []),
    ],
)
def test_a_broken_translation_is_withheld_and_a_doubtful_one_flagged(filled, tmp_path, capsys, name, marked, arguments):
    before, after = before_and_after(marked)
    assert filled(name, before, *arguments, "--confidence", "worst", status=3) == after
    assert "1 translated, 1 flagged (1 far too long), 1 withheld (1 loop)" in capsys.readouterr().err
    ranked = map(json.loads, (tmp_path / "worst").read_text().splitlines())
    assert [(record["target"], record.get("withheld")) for record in ranked] == [("BAD", True), ("ODD", None)]


def test_the_next_run_sees_the_gap(filled, capsys):
    first = filled("a.csv", "en\nbad\ngood\n", status=3)
    assert filled("a.csv", "en\nbad\ngood\n", into=first, status=3) == first
    assert "1 withheld (1 loop); left as they were: 1 already translated" in capsys.readouterr().err


def test_a_catalogue_says_what_is_wrong_with_a_fuzzy_message(filled):
    result = filled("a.po", '#, c-format\nmsgid "bad"\nmsgstr ""\n\nmsgid "odd"\nmsgstr ""\n')
    assert result.endswith(
        '\n\n# regraft: loop\n#, fuzzy, c-format\nmsgid "bad"\nmsgstr "BAD"\n\n#, fuzzy\nmsgid "odd"\nmsgstr "ODD"\n'
    )


def test_the_bare_model_withholds_nothing(filled):
    assert filled("a.en", "bad\n", "--raw") == "BAD\n"


LINES = "".join(f"line {number}\n" for number in range(300))


def interrupt_at(line):
    def translate(text):
        if text == line:
            raise KeyboardInterrupt
        return shout(text)

    return translate


@pytest.mark.parametrize("output", [[], ["-o", "out"]], ids=["stdout", "a file"])
@pytest.mark.parametrize("kind", ["lines", "csv"])
def test_an_interrupted_command_goes_on_where_it_was(model, tmp_path, capsys, kind, output):
    (tmp_path / "in").write_text(LINES)
    command = ["translate", "model", "in", f"data.format={kind}", *output]
    model.translate = interrupt_at("line 250")
    assert main(command) == 130
    assert "The same command goes on" in capsys.readouterr().err and not (tmp_path / "out").exists()
    model.translate, model.seen = shout, []
    assert main(command) == 0
    assert "line 250" in model.seen and "line 100" not in model.seen
    written = (tmp_path / "out").read_text() if output else capsys.readouterr().out
    assert [line.rpartition(",")[2] for line in written.splitlines()] == LINES.upper().splitlines()
    assert {path.name for path in (*tmp_path.iterdir(), *model.cache.glob("*/*"))} == {"in", *output[1:]}


@pytest.mark.parametrize("change", ["model/model.safetensors", "terms.cs", "--beam=2"])
def test_saved_work_is_not_used_for_another_model_or_other_options(model, tmp_path, change):
    (tmp_path / "model").mkdir()
    for name in "in", "terms.en", "terms.cs", "model/model.safetensors":
        (tmp_path / name).write_text(LINES)
    command = ["translate", "model", "in", "--glossary", "terms", "-o", "out"]
    model.translate = interrupt_at("line 250")
    assert main(command) == 130
    model.translate = str.title
    if change.startswith("--"):
        command.append(change)
    else:
        (tmp_path / change).write_text("new")
    assert main(command) == 0
    assert (tmp_path / "out").read_text() == LINES.title()


def test_saved_work_that_cannot_be_read_is_named(model, tmp_path, capsys, caplog):
    (tmp_path / "in").write_text(LINES)
    model.translate = interrupt_at("line 250")
    assert main(command := ["translate", "model", "in", "-o", "out"]) == 130
    [journal] = tmp_path.glob(".out*")
    assert journal.stat().st_mode & 0o777 == 0o600
    sqlite3.connect(journal).execute("PRAGMA user_version = 2").connection.close()
    assert main(command) == 2 and f"{journal} is from a later regraft" in capsys.readouterr().err
    journal.write_text("damaged")
    model.translate = shout
    assert main(command) == 0 and f"cannot be saved in {journal}" in caplog.text
    assert (tmp_path / "out").read_text() == LINES.upper() and not journal.exists()


def test_lines_appear_as_they_are_done(model, tmp_path, capsys):
    def translate(text):
        if text == "line 200":
            assert capsys.readouterr().out.startswith("LINE 0\n")
        return shout(text)

    (tmp_path / "in").write_text(LINES)
    model.translate = translate
    assert main(["translate", "model", "in"]) == 0
    assert capsys.readouterr().out.endswith("LINE 299\n")


@pytest.mark.parametrize(
    ("arguments", "unbuffered"),
    [("--help", ""), ("--help", "1"), ("preview pairs.tsv --source-lang en --target-lang cs", "1")],
)
def test_a_short_write_fails(tmp_path, arguments, unbuffered):
    (tmp_path / "pairs.tsv").write_text(f"en\tcs\n{'dog ' * 100}\tpes\n")
    with (tmp_path / "out").open("wb") as output:
        done = subprocess.run(
            [sys.executable, "-B", "-m", "regraft", *arguments.split()],
            cwd=tmp_path,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert done.returncode == 2 and done.stderr.startswith("regraft: error: A file is cut short")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "arguments", ["translate m -o a -o b", "translate m --beam 1 --beam=2", "run --parent a x=1 --parent b"]
)
def test_a_repeated_flag_is_not_ignored(capsys, arguments):
    with pytest.raises(SystemExit):
        main(arguments.split())
    assert "is given twice" in capsys.readouterr().err
