from regraft.config.shared_schema import LoopConfig
from regraft.frames.catalog import FRAMES_TRAIN
from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.frames.train import train_frames

    return train_frames(
        cfg=LoopConfig(**call.settings["cfg"]),
        seed=call.settings["seed"],
        streams=call.settings["streams"],
        max_frames=call.settings["max_frames"],
        frames_data=call.inputs["frames_data"],
        frames_remap=call.inputs["frames_remap"],
        folder=call.folder,
        out=call.out,
    )


if __name__ == "__main__":
    main(FRAMES_TRAIN, run)
