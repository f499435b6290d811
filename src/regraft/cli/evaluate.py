"""`regraft evaluate`: a model's scores on a data set that was not part of its run."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from regraft.base.errors import InputError, reasons
from regraft.cli.arguments import add_set_arguments, show_log
from regraft.cli.outputs import check_distinct, refuse_to_replace, whole_file
from regraft.cli.parser import Parser
from regraft.cli.preview import opened
from regraft.cli.translator_options import add_translator_options, files_read, load_translator
from regraft.config.compose import compose_translation
from regraft.config.datasets import DataSet, sets_of
from regraft.config.overrides import check_repeats
from regraft.config.schema import Config
from regraft.corpus.edits import edited
from regraft.corpus.fingerprints import TRAINED_ON, seen_lines
from regraft.formats.entry import Entry
from regraft.formats.locate import locate_set
from regraft.inference.decoded_sets import one_line
from regraft.inference.unseen import score_unseen
from regraft.parents.model_folder import open_model
from regraft.reports.summary import score_lines


def main(arguments: list[str]) -> int:
    args = _parse(arguments)
    show_log()
    args.model = open_model(args.model, args.results)
    cfg = _config(args)
    [data] = [data for data in sets_of(cfg.data) if data.key == "data.test"]
    inputs = {str(path): [path] for path in locate_set(data, cfg.data.root)[1].values()}
    check_distinct(inputs | files_read(args, *data.languages), {"the output": args.output})
    if not args.overwrite:
        refuse_to_replace(args.output)
    pairs = _read_pairs(data, cfg.data.root)
    sources, references = [one_line(pair.source) for pair in pairs], _references(pairs)
    seen = seen_lines(args.model.experiment, sources, references[0])
    if args.model.directions and not (args.model.experiment / TRAINED_ON).exists():
        print(f"No {TRAINED_ON} lies beside the model, so sentences that it was trained on count too.", file=sys.stderr)

    args.tag = data.tag or args.tag
    if args.output:
        with whole_file(args.output) as file:  # opened first, so that a bad path costs no translation
            outputs = _translate(args, sources)
            file.write("".join(f"{output}\n" for output in outputs).encode())
    else:
        outputs = _translate(args, sources)
    scores = score_unseen(
        outputs, references, seen, bleu_tokenizer=cfg.score.bleu_tokenizer, wanted=cfg.score.metrics or ()
    )
    print(json.dumps({"format": 1, **scores}, indent=2) if args.json else "\n".join(score_lines(scores)))
    return 0


def _translate(args: argparse.Namespace, sources: list[str]) -> list[str]:
    translator = load_translator(args)
    translator.memories.hold_out(sources)
    return translator.translate(sources)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser("regraft evaluate", description="Translate a data set, and score the outputs.")
    add_translator_options(parser, bare=True)
    add_set_arguments(parser, "KEY=VALUE", "keys of data for how to read it, and of score")
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, help="write the translations there")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    parser.add_argument("--json", action="store_true", help="print the scores, intervals and signatures as JSON")
    args = parser.parse_intermixed_args(arguments)
    if args.raw and (args.glossary or args.memory):
        raise InputError(f"The bare model takes no {'glossary' if args.glossary else 'memory'}. Add --delivered.")
    for override in args.overrides:
        if not override.startswith(("data.", "score.")):
            raise InputError(f"{override}: evaluate takes one FILE, and only keys of data and score. See --help.")
    return args


def _config(args: argparse.Namespace) -> Config:
    """Return a config with the file as its test set. The languages that `args` lack become the model's."""
    args.source_lang, args.target_lang = args.model.languages(args.source_lang, args.target_lang, args.tag)
    if not args.source_lang or not args.target_lang:
        raise InputError("The model does not say which languages to read. Give --source-lang and --target-lang.")
    flags = {"data.source_lang": args.source_lang, "data.target_lang": args.target_lang, "data.test": args.file}
    check_repeats(args.overrides, flags)
    return compose_translation(args.overrides, flags, needs_data=False)


def _read_pairs(data: DataSet, root: str | None) -> list[Entry]:
    with opened(data, root) as (data, entries):
        read = list(edited(entries, data))
    pairs, skipped = [each for each in read if not each.skipped], Counter(each.skipped for each in read if each.skipped)
    if not pairs:
        raise InputError(f"No pairs in {data.path}{reasons(skipped)}. Check the file and the languages.")
    print(f"{len(pairs):,} pairs{reasons(skipped)}", file=sys.stderr)
    return pairs


def _references(pairs: list[Entry]) -> list[list[str]]:
    by_pair = [[pair.target, *pair.references] for pair in pairs]
    return [[*map(one_line, column)] for column in zip(*by_pair, strict=True)]
