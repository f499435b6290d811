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


def toy_pairs(count, seed=0):
    """Distinct English word lists, each with its Greek word for word."""
    dice, pairs = random.Random(seed), {}
    while len(pairs) < count:
        words = dice.sample(sorted(LEXICON), dice.randint(2, 4))
        pairs[" ".join(words)] = " ".join(LEXICON[word] for word in words)
    return list(pairs.items())


def write_lines(stem, pairs):
    for language, side in zip(("en", "el"), zip(*pairs, strict=True), strict=True):
        stem.with_name(f"{stem.name}.{language}").write_bytes("".join(f"{line}\n" for line in side).encode())
    return stem
