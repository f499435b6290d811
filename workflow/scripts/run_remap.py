from regraft.config.schema import RemapConfig
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import REMAP
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.remap import remap

    return remap(
        cfg=RemapConfig(**call.settings["cfg"]),
        seed=call.settings["seed"],
        corpus=call.inputs["corpus"],
        parent=call.inputs["parent"],
        vocab=call.inputs["vocab"],
        out=call.out,
    )


if __name__ == "__main__":
    main(REMAP, run)
