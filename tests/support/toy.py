"""A toy translation task."""

import random

LEXICON = {
    "dog": "σκύλος",
    "cat": "γάτα",
    "horse": "άλογο",
    "house": "σπίτι",
    "water": "νερό",
    "bread": "ψωμί",
    "tree": "δέντρο",
    "book": "βιβλίο",
    "night": "νύχτα",
    "road": "δρόμος",
    "fire": "φωτιά",
    "milk": "γάλα",
}
LEARNS = (
    *("parent=scratch_tiny", "train.max_steps=220", "train.warmup_steps=30", "train.batch_tokens=256"),
    *("train.lr=0.002", "train.dropout=0"),
    *("train.precision=fp32", "evaluate.max_length=9", "export.enabled=false"),
)
"""With these settings a new network learns the task, in both directions too."""


def toy_pairs(count, seed=0):
    """Return distinct lists of English words, each with its word-for-word Greek translation."""
    rng, pairs = random.Random(seed), {}
    while len(pairs) < count:
        words = rng.sample(sorted(LEXICON), rng.randint(2, 4))
        pairs[" ".join(words)] = " ".join(LEXICON[word] for word in words)
    return list(pairs.items())


def write_lines(stem, pairs):
    """Write the pairs to STEM.en and STEM.el, and return the stem."""
    for language, side in zip(("en", "el"), zip(*pairs, strict=True), strict=True):
        stem.with_name(f"{stem.name}.{language}").write_bytes("".join(f"{line}\n" for line in side).encode())
    return stem
