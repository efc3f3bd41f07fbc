"""The declaration of `annot load sequences`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annot.commands import CommandContext, CreateCommand, Subject, declare_option
from annot.commands.common_options import SEED_BOUNDS, declare_name, declare_where
from annot.datasets.conditions import parse_where_conditions
from annot.datasets.declarations import DATASET
from annot.errors import UsageError

if TYPE_CHECKING:
    import polars as pl

# The limit on the total length of the sequences in one input file.
MAX_BASES = 1_000_000_000


@dataclass(frozen=True, kw_only=True)
class LoadSequences(CreateCommand):
    """Load DNA or RNA sequences of any lengths, with their labels, as a dataset."""

    command_name = "load sequences"
    example = "peaks --positive bound.fa --negative unbound.fa"
    result_kind = DATASET
    algorithm_version = 1

    name: str = declare_name("dataset")
    file: Path | None = declare_option(
        None, "A table of sequences, or a FASTA file without labels.", "TABLE", is_positional=True
    )
    positive: Sequence[Path] = declare_option((), "A FASTA file of the positive class. May repeat.")
    negative: Sequence[Path] = declare_option((), "A FASTA file of the negative class. May repeat.")
    sequence_column: str | None = declare_option(
        None, "The table's column of sequences. Default: the one named like `sequence`.", "COLUMN"
    )
    target: Sequence[str] = declare_option(
        (),
        "Make the labels that contain these whole words the positive class, and all other labels "
        "the negative class. May repeat.",
        "WORDS",
    )
    shuffles: int | None = declare_option(
        None,
        "As the negative class, use N dinucleotide-preserving shuffles of each positive sequence.",
        bounds=(1, 100),
    )
    site: int | None = declare_option(
        None,
        "For splice windows, the 1-based position of the GT or AG. Default: the only position at "
        "which every sequence has one.",
        "POSITION",
        bounds=(1, MAX_BASES),
    )
    label: str | None = declare_option(None, "The table's column of class labels.", "COLUMN")
    group: str | None = declare_option(
        None,
        "Sequences with the same value in this column, such as a paper id, stay on one side of "
        "every split.",
        "COLUMN",
    )
    positive_label: str | None = declare_option(
        None, "The positive class. All other labels form the negative class.", "LABEL"
    )
    where: Sequence[str] = declare_where()
    seed: int | None = declare_option(
        None, "Random seed of the shuffles. Default: 0.", bounds=SEED_BOUNDS
    )

    def validate(self) -> None:
        """Also check that the inputs define the classes in exactly one way."""
        super().validate()
        if (self.file is None) == (not self.positive) or (self.negative and not self.positive):
            raise UsageError("give either a table or a FASTA file, or --positive and --negative")
        if self.positive and bool(self.negative) == (self.shuffles is not None):
            raise UsageError("with --positive, give either --negative or --shuffles N")
        if self.seed is not None and self.shuffles is None:
            raise UsageError("--seed has no effect without --shuffles")
        parse_where_conditions(self.where)

    def get_parameters(self) -> dict[str, Any]:
        """Also list the files of each class. `load_sequences` replaces those by their hashes."""
        options = super().get_parameters()
        return {
            "files": list(dict.fromkeys(options.pop("files"))),
            "positive": [str(path.absolute()) for path in self.positive],
            "negative": [str(path.absolute()) for path in self.negative],
            **options,
        }

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the dataset's rows of `examples`."""
        from annot.sequences.commands import load_sequences

        return load_sequences(self, context)


SEQUENCES = Subject(commands=[LoadSequences])
