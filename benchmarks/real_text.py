"""Measures what `translate` delivers on real text, beside the bare model. docs/measurements.md has the commands."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import sacrebleu
from babel.messages import Catalog, Message
from babel.messages.pofile import read_po, write_po
from lxml import etree

from regraft.realtext.checks import is_loop
from regraft.realtext.glossary import Glossary, uses_term
from regraft.realtext.memory import Memory
from regraft.realtext.memory_index import MemoryIndex
from regraft.realtext.syntax import syntax_of_flags
from regraft.realtext.translation import Approved, Request
from regraft.translate import Translation, Translator

PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[\d.]*[sdfr%]|\{\w*\}|</?\w+[^<>]*>")
"""This is kept apart from the translator's own patterns, so that it can find their faults."""
TAG = re.compile(r"</?\w+[^<>]*>")


def catalogues(args: argparse.Namespace) -> None:
    """Empty a wheel's gettext catalogues into one file, and fill that with `regraft translate`."""
    messages = _messages(args.data, args.target_lang)[: args.limit]
    sources, references = [str(message.id) for message in messages], [str(message.string) for message in messages]
    emptied = Catalog(args.target_lang, fuzzy=False)
    for message in messages:
        emptied.add(message.id, flags=message.flags)
    for flags in (["--raw"], []) if args.raw else ([],):
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "empty.po").open("wb") as file:
                write_po(file, emptied)
            command = [sys.executable, "-m", "regraft", "translate", str(args.model.absolute()), "empty.po", *flags]
            subprocess.run([*command, "-o", "filled.po", "--confidence", "ranking.jsonl"], cwd=folder, check=True)
            checked = subprocess.run(["msgfmt", "--check", "--use-fuzzy", "filled.po"], cwd=folder, capture_output=True)
            with Path(folder, "filled.po").open("rb") as file:
                outputs = [str(message.string) for message in read_po(file) if message.id]
            ranking = sorted(_json_lines(Path(folder, "ranking.jsonl")), key=lambda record: record["line"])
        kept = [
            Counter(PLACEHOLDER.findall(source)) == Counter(PLACEHOLDER.findall(output))
            for source, output in zip(sources, outputs, strict=True)
            if PLACEHOLDER.search(source)
        ]
        print(f"{'raw' if flags else 'delivered'}: {len(sources)} messages,", end=" ")
        print(f"chrF {_chrf(outputs, references):.1f}, {sum(map(is_loop, outputs, sources))} loops,", end=" ")
        print(f"placeholders intact in {sum(kept)} of {len(kept)},", end=" ")
        print("msgfmt fails" if checked.returncode else "msgfmt passes")
        translations = [Translation(each["target"], each["confidence"], each["problems"]) for each in ranking]
        _print_confidence(translations, references)
    requests = [Request(str(each.id), syntax_of_flags(each.flags)) for each in messages]
    found = _translator(args).translate_checked(requests)
    print(f"retried: {sum(each.was_retried for each in found)}, matches: {dict(Counter(each.match for each in found))}")


def confidence(args: argparse.Namespace) -> None:
    """Rank a stored set, such as a `corpus` step's dev.jsonl, by confidence."""
    records = _records(args)
    translations = _translator(args).translate_checked([record["source"] for record in records])
    _print_confidence(translations, [record["target"] for record in records])


def terms(args: argparse.Namespace) -> None:
    """Translate each sentence of `terms-en-de` with its own terms as the glossary, and without."""
    records = sorted(_records(args), key=lambda record: sorted(record["terms"].items()))
    translator, references = _translator(args), [record[args.target_lang] for record in records]
    without = translator.translate_checked([record["en"] for record in records])
    with_terms = []
    for pairs, group in groupby(records, key=lambda record: record["terms"]):
        translator.glossary = Glossary(pairs.items())
        with_terms += translator.translate_checked([record["en"] for record in group])
    texts = {"no glossary": [each.text for each in without], "glossary": [each.text for each in with_terms]}
    for name, outputs in (texts | {"references": references}).items():
        wanted = [
            (out, term) for out, record in zip(outputs, records, strict=True) for term in record["terms"].values()
        ]
        exact = statistics.fmean(term.casefold() in output.casefold() for output, term in wanted)
        inflected = statistics.fmean(uses_term(output, term) for output, term in wanted)
        print(f"{name}: chrF {_chrf(outputs, references):.1f}, of {len(wanted)} terms", end=" ")
        print(f"{exact:.1%} letter for letter and {inflected:.1%} in any form")
    print(f"flagged: {_problems(with_terms)}")


def markup(args: argparse.Namespace) -> None:
    """Translate `markup-en-fr` with its tags and without. chrF is scored without them."""
    records, translator = _records(args), _translator(args)
    sources, references = [record["en"] for record in records], [record[args.target_lang] for record in records]
    tagged = [row for row, source in enumerate(sources) if TAG.search(source)]
    plain = [translation.text for translation in translator.translate_checked([*map(_untagged, sources)])]
    outputs, translations = list(plain), translator.translate_checked([sources[row] for row in tagged])
    for row, translation in zip(tagged, translations, strict=True):
        outputs[row] = translation.text
    for name, others in (("source", sources), ("reference", references)):
        match = sum(_tree(outputs[row]) == _tree(others[row]) is not None for row in tagged)
        print(f"tags match the {name}'s in {match} of the {len(tagged)} lines that have any, of {len(sources)}")
    inside = [[" ".join(re.findall(r"<\w+>([^<]*)</", side[row])) for row in tagged] for side in (outputs, references)]
    bare_references = [*map(_untagged, references)]
    print(f"chrF {_chrf([*map(_untagged, outputs)], bare_references):.2f} with tags in the source,", end=" ")
    print(f"{_chrf(plain, bare_references):.2f} without; inside the tags {_chrf(*inside):.1f}")
    print(f"flagged: {_problems(translations)}")


def paragraphs(args: argparse.Namespace) -> None:
    """Translate the first lines of `ntrex`, one to a line and five to a line. Both are scored five to a line."""
    sources, references = (
        args.data.with_suffix(f".{language}").read_text(encoding="utf-8").splitlines()[: args.limit or 300]
        for language in ("en", args.target_lang)
    )

    def by_five(lines: Sequence[str]) -> list[str]:
        return [" ".join(lines[first : first + 5]) for first in range(0, len(lines), 5)]

    for count, lines in ((1, sources), (5, by_five(sources))):
        for name, translations in _both_ways(args, lines).items():
            outputs = [translation.text for translation in translations]
            chrf = _chrf(by_five(outputs) if count == 1 else outputs, by_five(references))
            print(f"{name}, {count} to a line: chrF {chrf:.2f}, flagged: {_problems(translations)}")


def start(args: argparse.Namespace) -> None:
    """Time the command from its start to its first line."""
    seconds = []
    for _ in range(args.limit or 7):
        started = time.perf_counter()
        command = [sys.executable, "-m", "regraft", "translate", str(args.model)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            process.stdin.write(b"The file was not found.\n")
            process.stdin.close()
            assert process.stdout.readline()
            seconds.append(time.perf_counter() - started)
    print(f"first line after {statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")


def lookup(args: argparse.Namespace) -> None:
    """Time a memory of made-up sentences whose words follow Zipf's law. A query has one word of a pair changed."""
    rng, shares = np.random.default_rng(1), 1 / np.arange(1, 200_001)
    for size in (most := args.limit or 1_000_000) // 10, most:
        words = rng.choice(len(shares), (size, 15), p=shares / shares.sum())
        sources = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
        started = time.perf_counter()
        memory = Memory([MemoryIndex.of(Approved(source, source) for source in sources)])
        built, queries = (
            time.perf_counter(),
            [f"new {each.partition(' ')[2]}" for each in sources[:: size // 1000 or 1]],
        )
        found = sum(memory.near(query) is not None for query in queries)
        print(f"{size:,} pairs: indexed in {built - started:.1f} s, {found} of {len(queries)} matches found,", end=" ")
        print(f"{1000 * (time.perf_counter() - built) / len(queries):.2f} ms a lookup")


def _translator(args: argparse.Namespace, raw: bool = False) -> Translator:
    return Translator(args.model, raw=raw, source_lang="en", target_lang=args.target_lang, tag=args.tag)


def _both_ways(args: argparse.Namespace, sources: Sequence[str]) -> dict[str, list[Translation]]:
    ways = {"raw": True, "delivered": False} if args.raw else {"delivered": False}
    return {name: _translator(args, raw).translate_checked(sources) for name, raw in ways.items()}


def _messages(wheel: Path, language: str) -> list[Message]:
    """Return each translated message without a plural once."""
    with zipfile.ZipFile(wheel) as archive:
        names = sorted(name for name in archive.namelist() if re.search(f"/{language}/LC_MESSAGES/.*po$", name))
        found = [message for name in names for message in read_po(archive.open(name))]
    translated = (each for each in found if each.id and each.string and not each.pluralizable and not each.fuzzy)
    return [*{message.id: message for message in translated}.values()]


def _records(args: argparse.Namespace) -> list[Any]:
    return _json_lines(args.data)[: args.limit]


def _json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _chrf(outputs: Sequence[str], references: Sequence[str]) -> float:
    return sacrebleu.corpus_chrf(outputs, [references]).score


def _problems(translations: Sequence[Translation]) -> dict[str, int]:
    return dict(Counter(problem for translation in translations for problem in translation.problems))


def _print_confidence(translations: Sequence[Translation], references: Sequence[str]) -> None:
    outputs, confidences = [each.text for each in translations], [each.confidence for each in translations]
    scores = [_chrf([output], [reference]) for output, reference in zip(outputs, references, strict=True)]
    spearman = np.corrcoef(_ranks(confidences), _ranks(scores))[0, 1]
    quarters = [
        f"{_chrf([outputs[row] for row in rows], [references[row] for row in rows]):.1f}"
        for rows in np.array_split(np.argsort(confidences), 4)
    ]
    print(f"  confidence: Spearman {spearman:.2f}, chrF by quarter {', '.join(quarters)}")
    print(f"  flagged: {_problems(translations)}")


def _ranks(values: Sequence[float]) -> Any:
    """Rank the values. Equal ones share their mean rank."""
    ascending = np.sort(values)
    return np.searchsorted(ascending, values, "left") + np.searchsorted(ascending, values, "right")


def _untagged(text: str) -> str:
    return TAG.sub("", re.sub(r"(</title>)(?=\S)", r"\1 ", text))


def _tree(text: str) -> list[tuple[str, int]] | None:
    """Return each element's name and number of children in order, or None if the text is not XML."""
    try:
        return [(element.tag, len(element)) for element in etree.fromstring(f"<root>{text}</root>").iter()]
    except etree.XMLSyntaxError:
        return None


def main() -> None:
    measures: dict[str, Callable[[argparse.Namespace], None]] = {
        measure.__name__: measure for measure in (catalogues, confidence, terms, markup, paragraphs, start, lookup)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("model", type=Path, nargs="?", help="an experiment's folder")
    parser.add_argument("data", type=Path, nargs="?", help="the wheel, or the set's file")
    parser.add_argument("--target-lang")
    parser.add_argument("--tag", help="such as 'translate English to German:'")
    parser.add_argument("--raw", action="store_true", help="also the bare model, for catalogues and paragraphs")
    parser.add_argument("--limit", type=int, help="only the first lines")
    args = parser.parse_args()
    if args.measure != "lookup" and not args.model:
        parser.error(f"{args.measure} needs a model")
    if args.measure not in ("start", "lookup") and not (args.data and args.target_lang):
        parser.error(f"{args.measure} needs data and --target-lang")
    measures[args.measure](args)


if __name__ == "__main__":
    main()
