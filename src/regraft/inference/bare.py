"""Translates whole lines with the bare model, as the `evaluate` step does."""

import math
from collections.abc import Sequence
from itertools import islice

from regraft.inference.decoded_sets import one_line
from regraft.inference.engine import Engine
from regraft.realtext.checks import DIVIDED
from regraft.realtext.sentences import SENTENCE_END, SPACE, break_near_middle
from regraft.realtext.translation import Translation


def translate_bare(engine: Engine, texts: Sequence[str], keeps_breaks: bool) -> list[Translation]:
    """Only a line that is too long for the model is divided. With `keeps_breaks`, a text may have several lines."""
    lines_by_text = [text.split("\n") if keeps_breaks else [text] for text in texts]
    parts_by_text = [[_parts(engine, line.strip()) for line in lines] for lines in lines_by_text]
    found = iter(engine.translate([part for lines in parts_by_text for parts in lines for part in parts]))
    translations = []
    for lines in parts_by_text:
        by_line = [[beam[0] for beam in islice(found, len(parts))] for parts in lines]
        outputs = [output for line in by_line for output in line]
        problems = [
            f"{DIVIDED} {engine.longest} pieces, and is translated in {len(parts)} parts"
            for parts in lines
            if len(parts) > 1
        ]
        if not all(output.finished for output in outputs):
            problems.append(f"the output was cut at {engine.settings.max_length} pieces")
        text = "\n".join(" ".join(one_line(output.text) for output in line) for line in by_line)
        confidence = min((math.exp(output.log_probability) for output in outputs), default=1.0)
        translations.append(Translation(text, confidence, tuple(problems)))
    return translations


def _parts(engine: Engine, text: str) -> list[str]:
    """Divide a text near its middle until each part fits the model."""
    if len(text) <= 1 or engine.fits(text):
        return [text] if text else []
    middle = break_near_middle(text, SENTENCE_END, SPACE) or len(text) // 2
    return _parts(engine, text[:middle].strip()) + _parts(engine, text[middle:])
