from regraft.frames.catalog import FRAMES_SCORE
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.frames.score import score_frames

    return score_frames(
        write_posteriors=call.settings["write_posteriors"],
        frames_data=call.inputs["frames_data"],
        frames_train=call.inputs["frames_train"],
        out=call.out,
    )


if __name__ == "__main__":
    main(FRAMES_SCORE, run)
