"""`regraft align`, on documents whose true links are known."""

import json
import textwrap

import numpy as np
import pytest
from made_up import sentence_pairs

from regraft.cli import main
from regraft.parallel import aligner, search
from regraft.parallel.evidence import Evidence
from regraft.parallel.stems import Stems

PAIRS = sentence_pairs(120)
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))
LANGUAGES = "--source-lang", "es", "--target-lang", "cni"


@pytest.fixture
def align(tmp_path, monkeypatch, capsys, caplog):
    """Write some files, run the command, and return its records, or else its message."""
    monkeypatch.chdir(tmp_path)

    def align(files, *arguments):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        if main(["align", *arguments, *LANGUAGES, "-o", "out.jsonl"]):
            return capsys.readouterr().err
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]

    return align


def pairs_of(records):
    return [(record["source"], record["target"]) for record in records]


def test_it_finds_links_of_one_to_many_and_leaves_out_what_has_no_partner(align, caplog, capsys):
    extra = [target for _, target in sentence_pairs(6, seed=1)]
    sources = [*SOURCES[:20], " ".join(SOURCES[20:23]), *SOURCES[23:]]
    targets = [*TARGETS[:40], "", " ".join(TARGETS[40:42]), *TARGETS[42:60], *extra, *TARGETS[60:90], *TARGETS[91:]]
    records = align({"a.es": "\n".join(sources), "a.cni": "\n".join(targets)}, "a.es", "a.cni", "--sentences")
    links = {(*record["source_lines"],): record["target_lines"] for record in records}
    assert (links[21,], links[39, 40], links[59,]) == ([21, 22, 23], [42], [67])
    assert set(pairs_of(records)) >= {*PAIRS[:20], *PAIRS[42:90], *PAIRS[91:]} and len(records) == 116
    assert np.median([record["score"] for record in records]) > 0.95
    assert "without a partner are 1 of 118 source sentences and 6 of 124 target sentences" in caplog.text
    assert main(["preview", "out.jsonl", *LANGUAGES]) == 0 and "116 pairs" in capsys.readouterr().err


def paragraphs(sentences):
    return [" ".join(sentences[first : first + 5]) for first in range(0, len(sentences), 5)]


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        (".txt", lambda blocks: "\n".join(blocks)),
        (
            ".txt",
            lambda blocks: "\r\n\r\n".join("\r\n".join(textwrap.wrap(each, 72)) for each in blocks).encode("utf-16"),
        ),
        (".md", lambda blocks: "```\ncode\n```\n\n" + "\n\n".join(blocks)),
        (".html", lambda blocks: "<script>let a</script>" + "".join(f"<p>{block}</p>\n" for block in blocks)),
    ],
    ids=["paragraphs", "wrapped", "markdown", "html"],
)
def test_it_splits_the_sentences_of_documents_as_people_save_them(align, suffix, write):
    files = {f"a{suffix}": write(paragraphs(SOURCES)), f"b{suffix}": "\n\n".join(paragraphs(TARGETS))}
    if suffix == ".html":
        files[f"b{suffix}"] = write(paragraphs(TARGETS))
    records = align(files, *files)
    assert pairs_of(records) == PAIRS
    if isinstance(text := files[f"a{suffix}"], bytes):
        lines = text.decode("utf-16").splitlines()
        assert all(each["source"] in " ".join(lines[n - 1] for n in each["source_lines"]) for each in records)


def test_folders_are_paired_by_name_and_all_that_is_left_out_is_named(align, caplog):
    unrelated = [target for _, target in sentence_pairs(60, seed=2)]
    sides = {"one": (SOURCES[:60], TARGETS[:60]), "deep/two": (SOURCES[60:], TARGETS[60:])}
    sides |= {"copy": (SOURCES[:9], SOURCES[:9]), "empty": (SOURCES[:9], []), "other": (SOURCES[:60], unrelated)}
    files = {f"es/{name}.es.txt": "\n".join(sources) for name, (sources, _) in sides.items()}
    files |= {f"cni/{name}_cni.txt": "\n".join(targets) for name, (_, targets) in sides.items()}
    records = align(files | {"es/alone.txt": "a", "es/.DS_Store": b"\0", "es/a.png": b"\0"}, "es", "cni")
    assert sorted(pairs_of(records)) == sorted(PAIRS) and records[0]["file"] == "deep/two.es.txt"
    for note in "left out: 1, such as es/alone", "copy_cni.txt is an untranslated", "empty_cni.txt has no", "other_cni":
        assert note in caplog.text


def test_known_pairs_align_a_document_that_is_too_short_to_learn_from(align):
    even = [(source, target) for source, target in sentence_pairs(600, seed=3) if 78 < len(source) < 90][:12]
    sources, targets = zip(*even, strict=True)
    files = {"a": "\n".join(sources), "b": "\n".join(targets[:4] + targets[5:])}
    files["known.tsv"] = "es\tcni\n" + "".join(f"{source}\t{target}\n" for source, target in sentence_pairs(400))
    assert pairs_of(align(files, "a", "b", "--train", "known.tsv")) == even[:4] + even[5:]


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"b": "\n".join(reversed(TARGETS))}, ["a", "b"], "a and b seem to be no translations"),
        ({"b": "\n"}, ["a", "b"], "nothing to align"),
        ({"b": "é".encode("cp1252")}, ["a", "b"], "b, line 1: not UTF-8. Save the file as UTF-8, or set --encoding"),
        ({"b.pdf": "%PDF"}, ["a", "b.pdf"], "aligns plain text, Markdown and HTML"),
        ({}, ["a", "a"], "two different files"),
        ({}, ["a", "b"], "There is no b."),
        ({"x/a.txt": "a", "y/b.txt": "b"}, ["x", "y"], "No document in x has one of its name in y"),
        ({"b": "b", "out.jsonl": "kept"}, ["a", "b"], "--overwrite"),
    ],
)
def test_bad_input_gets_a_message_and_no_pairs(align, tmp_path, files, arguments, message):
    assert message in align({"a": "\n".join(SOURCES)} | files, *arguments)
    assert not (out := tmp_path / "out.jsonl").exists() or out.read_text() == "kept"


def test_a_long_gap_is_crossed_with_work_that_grows_with_the_length(monkeypatch):
    monkeypatch.setattr(search, "MOST_UNITS", 30)
    cells, best_path, stems = [], search._best_path, Stems()
    monkeypatch.setattr(search, "_best_path", lambda *given: cells.append(np.diff(given[3]).sum()) or best_path(*given))
    sides = tuple(map(stems.of, zip(*sentence_pairs(2000), strict=True)))
    evidence, work = Evidence(*sides, (sides[0].stretch(0, 300), sides[1].stretch(0, 300)), len(stems.numbers)), []
    for size in 500, 2000:
        kept = np.r_[: size // 5, size // 2 : size]
        links = search.find_links(sides[0].stretch(0, size), sides[1].rows(kept), evidence)
        assert np.mean(kept[links[:, 2]] == links[:, 0]) > 0.99 and len(links) > 0.98 * len(kept)
        work.append(sum(cells) - sum(work))
    assert work[1] < 6 * work[0]


def test_the_evidence_of_a_block_is_that_of_its_sentences_joined():
    stems = Stems()
    sides = stems.of(SOURCES), stems.of(TARGETS)
    lexicon = Evidence(*sides, sides, len(stems.numbers)).forward
    by_block = lexicon.of_blocks(sides[0].stretch(0, 9), sides[1].stretch(0, 9), 3)
    joined = lexicon.of_pairs(sides[0].blocks(np.array([2]), np.array([5])), sides[1].stretch(3, 4), 2.0)
    assert by_block[2, 5, 3] == pytest.approx(joined[0], abs=1e-3) and joined[0] > 3


def test_documents_of_one_sentence_are_no_trouble():
    [found] = aligner.align_documents([(["Ana tiene 12 años."], ["Ana is 12.", "..."])])
    assert found.links.tolist() in ([], [[0, 1, 0, 1]])
