"""A model that is a plain function of the text."""

from regraft.realtext.sentence_translator import Hypothesis


class Function:
    """Reads only ASCII and a few letters, and at most 80 of them."""

    def __init__(self, function, readable="äöü", score=None):
        self.function, self.readable, self.seen = function, readable, []
        self.score = lambda sentence, outputs: [score(output) for output in outputs]

    def translate(self, sentences, *, no_repeats=False):
        assert all(self.fits(sentence) and all(map(self.can_read, sentence)) for sentence in sentences)
        self.seen += sentences
        outputs = [self.function(sentence) for sentence in sentences]
        beams = [[out] if isinstance(out, str) else out for out in outputs]
        return [
            [Hypothesis(text.replace("<unk>", ""), -0.1, has_unknown="<unk>" in text) for text in beam]
            for beam in beams
        ]

    def can_read(self, char):
        return char.isascii() or char in self.readable

    def fits(self, sentence):
        return len(sentence) <= 80
