from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import DENOISING
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.denoising import make_denoising_pairs

    return make_denoising_pairs(
        tags=call.settings["tags"], seed=call.settings["seed"], monolingual=call.inputs["monolingual"], out=call.out
    )


if __name__ == "__main__":
    main(DENOISING, run)
