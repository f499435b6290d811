from regraft.frames.catalog import FRAMES_REMAP
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.frames.remap import remap_symbols

    return remap_symbols(
        shape=call.settings.get("shape"),
        seed=call.settings.get("seed", 0),
        files=call.files,
        frames_data=call.inputs["frames_data"],
        frames_train=call.inputs.get("frames_train"),
        out=call.out,
    )


if __name__ == "__main__":
    main(FRAMES_REMAP, run)
