from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import PROBE
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.probe import probe

    return probe(prefix=call.settings["prefix"], corpus=call.inputs["corpus"], parent=call.inputs["parent"])


if __name__ == "__main__":
    main(PROBE, run)
