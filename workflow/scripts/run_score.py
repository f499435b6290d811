from regraft.workflow.call import Call, Stats, quick_import
from regraft.workflow.catalog import SCORE
from regraft.workflow.script import main


def run(call: Call) -> Stats:
    with quick_import():
        from regraft.steps.score import score

    return score(
        metrics=call.settings["metrics"],
        bleu_tokenizer=call.settings["bleu_tokenizer"],
        corpus=call.inputs["corpus"],
        evaluate=call.inputs["evaluate"],
        parent=call.inputs.get("parent"),
        teacher=call.inputs.get("teacher"),
        reverse_model=call.inputs.get("reverse_model"),
        out=call.out,
    )


if __name__ == "__main__":
    main(SCORE, run)
