"""`regraft analyze`: what there is to translate in a file or a folder, and how long that will take."""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from datetime import timedelta

from regraft.cli.arguments import show_log
from regraft.cli.inputs import add_input_arguments, chunks_of_lines, open_inputs, parse_with_input, reading_keys
from regraft.cli.parser import Parser
from regraft.cli.translator_options import add_translator_options, load_memories
from regraft.documents.analysis import KINDS, Analysis, Counts
from regraft.documents.document import Message
from regraft.documents.filling import SHORTEST_COST
from regraft.inference.export_engine import load_export
from regraft.inference.translator import EngineTranslator
from regraft.parents.direction import Direction
from regraft.parents.model_folder import open_model
from regraft.realtext.memory_index import MemoryIndex

TIMED_CHARACTERS = 2500


def main(arguments: list[str]) -> int:
    args = _parse(arguments)
    show_log()
    args.model = open_model(args.model, args.results)
    data, memories, analysis = reading_keys(args), load_memories(args), Analysis()
    inputs = open_inputs(args, data, memories.for_tag)
    approved = (pair for each in inputs.opened if each.document for pair in each.document.approved)
    if not (args.no_memory or args.raw):
        memories.remember(MemoryIndex.of(approved))
    for each in inputs.opened:
        if document := each.document:
            analysis.add(str(each.output or each.name), document.done, document.messages, memories.for_tag())
        for chunk in () if document else chunks_of_lines(each.file, data):
            analysis.add(each.name, (), [Message(0, line) for line in chunk], memories.for_tag())
    seconds = _seconds(args, [*analysis.for_the_model])
    if args.json:
        files = {name: counts.as_record() for name, counts in analysis.files.items()}
        record = {"format": 1, "files": files, "total": analysis.total.as_record(), "seconds": seconds}
        print(json.dumps(record, indent=2, ensure_ascii=False))
    else:
        tables = analysis.files | ({"In all": analysis.total} if len(analysis.files) != 1 else {})
        print("\n\n".join([*map(_table, tables, tables.values()), _duration(seconds)]))
    for message in inputs.errors:
        print(f"regraft: error: {message}", file=sys.stderr)
    return 2 if inputs.errors else 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser("regraft analyze", description="Count what translate would have to do. Nothing is written.")
    add_translator_options(parser)
    add_input_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    parser.set_defaults(output=None, overwrite=False)
    return parse_with_input(parser, arguments)


def _seconds(args: argparse.Namespace, texts: Sequence[str]) -> float | None:
    """Time a sample of the texts with the CTranslate2 export. Without one, that would need torch."""
    if not texts:
        return 0.0
    start = time.perf_counter()
    if args.samples or not (engine := load_export(args.model, args.beam, args.precision)):
        return None
    direction, own = (
        Direction(args.source_lang, args.target_lang, args.tag),
        {} if args.no_memory else args.model.memory(),
    )
    translator = EngineTranslator(lambda: engine, args.model.about, direction, args.raw, args.glossary, own)
    loaded, sample = (
        time.perf_counter(),
        [text[:TIMED_CHARACTERS] for text in texts[:: _cost(texts) // TIMED_CHARACTERS + 1]],
    )
    translator.translate_checked(sample)
    return round(loaded - start + (time.perf_counter() - loaded) * _cost(texts) / _cost(sample), 1)


def _cost(texts: Sequence[str]) -> int:
    return sum(max(len(text), SHORTEST_COST) for text in texts)


def _table(title: str, counts: Counts) -> str:
    rows = [(kind, counts.segments[kind], counts.words[kind]) for kind in KINDS]
    rows.append(("total", counts.segments.total(), counts.words.total()))
    lines = (f"  {kind:<18}{segments:>10,}{words:>10,}" for kind, segments, words in rows)
    return "\n".join([title, f"{'segments':>30}{'words':>10}", *lines])


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "The time is not known: only a model's CTranslate2 export is timed, on a CPU and with beam search."
    return f"translate will take about {timedelta(seconds=round(seconds))} on this machine."
