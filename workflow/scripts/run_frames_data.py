from regraft.frames.catalog import FRAMES_DATA
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.frames.data import read_frames

    return read_frames(
        tables=call.settings["tables"],
        length_tolerance=call.settings["length_tolerance"],
        max_frames=call.settings["max_frames"],
        files=call.files,
        out=call.out,
    )


if __name__ == "__main__":
    main(FRAMES_DATA, run)
