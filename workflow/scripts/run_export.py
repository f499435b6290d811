from regraft.config.schema import ExportConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import EXPORT
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.export import export

    return export(
        cfg=ExportConfig(**call.settings["cfg"]),
        tokenize=call.inputs["tokenize"],
        train=call.inputs["train"],
        out=call.out,
    )


if __name__ == "__main__":
    main(EXPORT, run)
