"""Small inputs for `load sequences`."""

import random

SEQUENCE_TABLE = "id\tclass\tsequence\na\tx\tACGTTGCA\nb\ty\tGGNAT\nc\tx\tAC\n"


def format_fasta(sequences):
    """Return `sequences` as FASTA, with headers that differ only in their second word."""
    return "".join(f"> seq {index}\n{sequence}\n" for index, sequence in enumerate(sequences))


def make_random_sequences(seed, count, length, alphabet="ACGT"):
    """Return `count` random sequences of `length` bases, or of 1 to 40 if `length` is None."""
    rng = random.Random(seed)
    return ["".join(rng.choices(alphabet, k=length or rng.randint(1, 40))) for _ in range(count)]


def write_class_files(write_file, count, length):
    """Write a random FASTA file for each class, and return them as options of `load_sequences`."""
    return {
        label: write_file(label, format_fasta(make_random_sequences(label, count, length)))
        for label in ("positive", "negative")
    }
