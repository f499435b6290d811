"""`regraft score`: a model's loss on a data set."""

import json
import sys

from regraft.base.errors import reasons
from regraft.cli.arguments import parse_with_set
from regraft.cli.parser import Parser
from regraft.cli.preview import opened
from regraft.cli.translator_options import add_model_arguments
from regraft.config.datasets import sets_of
from regraft.corpus.edits import edited
from regraft.parents.model_folder import open_model


def main(arguments: list[str]) -> int:
    parser = Parser("regraft score", description="Give a model's loss on a data set, piece by piece.")
    add_model_arguments(parser)
    parser.add_argument("--prefix", metavar="TEXT", help="put before each source (default: the model's own)")
    parser.add_argument("--pieces", metavar="N", type=int, default=10, help="to show of each origin (default: 10)")
    parser.add_argument("--json", action="store_true", help="print all figures and all pieces as JSON")
    parser.add_argument("--max-tokens", metavar="N", type=int, default=2048, help="at once (default: 2048)")
    args, data = parse_with_set(parser, arguments)
    model = open_model(args.model, args.results)
    with opened(sets_of(data)[0], data.root) as (located, entries):
        from regraft.inference.piece_loss import format_table, score_model

        scores = score_model(model, located, edited(entries, located), args.prefix, max(1, args.max_tokens))
    print(f"{scores['pairs']:,} pairs{reasons(scores['skipped'])}", file=sys.stderr)
    print(json.dumps({"format": 1} | scores, indent=2) if args.json else format_table(scores, args.pieces))
    return 0
