from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import REPORT
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.report import report

    return report(
        name=call.settings["name"],
        config=call.config,
        inputs=call.inputs,
        folder=call.folder,
        results=call.results,
        out=call.out,
    )


if __name__ == "__main__":
    main(REPORT, run)
