"""Races regraft's plain command against its peers, by dev chrF over time. docs/speed.md has the method."""

import argparse
import json
import runpy
import sys
from functools import partial
from pathlib import Path

import plain_command
import scoring
import standings
from peers import Peer, Setting
from standings import CONTENDERS, Result, Standings
from tasks import TASKS, Task
from transformers.utils.logging import disable_progress_bar

from regraft.base.errors import InputError
from regraft.base.storage import write_text
from regraft.models.hardware import choose_precision, require_device
from regraft.workflow.provenance import provenance

MARKS = 1, 2, 3, 4, 6, 10, 15, 20, 30, 45
"""A snapshot is scored at each of these minutes, and at the end."""
matmul_flops = runpy.run_path(str(Path(__file__).parents[1] / "speed" / "flops.py"))["matmul_flops"]


def race(task: Task, contender: str, args: argparse.Namespace) -> Result:
    folder, texts = args.folder / task.corpus / contender, args.folder / task.corpus / "texts"
    task.write_texts(texts)
    marks = [60.0 * mark for mark in MARKS if mark < args.minutes] + [60 * args.minutes]
    precision = choose_precision("auto", require_device())
    speed = matmul_flops(precision)
    result: Result = {"cpu": provenance()["hardware"]["cpu"], "gflops": round(speed / 1e9), "curve": []}
    translate: scoring.Translate = scoring.translate_with_regraft
    if contender == "regraft":
        plain_command.run_with_snapshots(task, folder / "run", marks)
    elif contender == "minutes":
        plain_command.run(task, folder / "run", "train.minutes=4")
    else:
        peer = _peer(task, contender, folder, precision, args.eole)
        losses = peer.tune(texts, folder, 60 * args.trial_minutes)
        ranked = sorted(losses, key=losses.__getitem__)
        result["trials"] = [(round(each.rate, 9), each.batch, round(losses[each], 3)) for each in ranked]
        setting = peer.fitting(ranked[0].for_longer(args.minutes / args.trial_minutes))
        peer.run(setting, texts, folder / "run", marks[-1], marks)
        if contender == "eole":
            translate = partial(scoring.translate_with_eole, args.eole)
    result["curve"] = scoring.curve(folder / "run", texts, translate)
    return result


def _peer(task: Task, contender: str, folder: Path, precision: str, eole: str) -> Peer:
    if contender == "eole":
        return Peer(eole, "eole_heat.py", precision, Setting(0.001, 1024))
    trainer = partial(Peer, sys.executable, "trainer_heat.py", precision, largest_batch=task.largest_batch)
    if contender == "graft":
        return trainer(Setting(0.003, 16), str(plain_command.make_graft(task, folder / "graft")))
    return trainer(Setting(0.003, 8), task.parent, task.prefix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder of the corpora")
    parser.add_argument("--eole", metavar="PYTHON", help="the Python of an environment with Eole")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--contenders", nargs="*", choices=CONTENDERS, help="default: those without a result")
    parser.add_argument("--minutes", type=float, default=60, help="of each contender; default: %(default)s")
    parser.add_argument("--trial-minutes", type=float, default=2, help="of each trial; default: %(default)s")
    parser.add_argument("--parent", default="google-t5/t5-small", help="a T5's name or folder; default: %(default)s")
    parser.add_argument("--folder", type=Path, default="results/race", help="for the models; default: %(default)s")
    parser.add_argument(
        "--record", type=Path, help="for the results, with the plot beside it; default: FOLDER/race.json"
    )
    args = parser.parse_args()
    args.folder = args.folder.resolve()
    record = args.record or args.folder / "race.json"
    known: Standings = json.loads(record.read_bytes()) if record.exists() else {}
    disable_progress_bar()
    for name in args.tasks:
        task = TASKS[name]._replace(root=args.root.resolve(), parent=args.parent)
        missing = [each for each in CONTENDERS if each not in known.get(name, {})]
        for contender in missing if args.contenders is None else args.contenders:
            print(f"{name}: {CONTENDERS[contender].label}", flush=True)
            if contender == "eole" and not args.eole:
                print("This is left out, as it needs --eole.")
                continue
            try:
                result = race(task, contender, args)
            except InputError as error:
                sys.exit(str(error))
            known.setdefault(name, {})[contender] = result
            write_text(record, json.dumps(known) + "\n")
        if name in known:
            write_text(record.with_suffix(".svg"), standings.plot(known))
            print(f"\n{task.title}\n\n{standings.table(known[name])}\n")


if __name__ == "__main__":
    main()
