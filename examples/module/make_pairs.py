"""Prints a table of digits that are read aloud in English and in Czech, such as `four two` and `čtyři dva`."""

import random
import sys

ENGLISH = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
CZECH = ["nula", "jedna", "dva", "tři", "čtyři", "pět", "šest", "sedm", "osm", "devět"]

print("en\tcs")
for number in random.Random(0).sample(range(10_000), int(sys.argv[1])):
    print("\t".join(" ".join(words[int(digit)] for digit in str(number)) for words in (ENGLISH, CZECH)))
