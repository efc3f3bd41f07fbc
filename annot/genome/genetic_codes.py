"""The genetic codes of prokaryotes, by NCBI translation table number."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annot.errors import UsageError
from annot.genome.encoding import list_kmers

DEFAULT_GENETIC_CODE = 11
DEFAULT_START_CODONS = ("ATG", "GTG", "TTG")
# The start codons of tables 1, 4 and 11, except the rare TTA, the reverse complement of a stop.
INITIATION_CODONS = ["ATG", "GTG", "TTG", "CTG", "ATT", "ATC", "ATA"]

# In the order of `list_kmers(3)`.
_STANDARD_AMINO_ACIDS = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"
_REASSIGNED_CODONS = {1: {}, 4: {"TGA": "W"}, 11: {}, 15: {"TAG": "Q"}, 25: {"TGA": "G"}}


@dataclass(frozen=True)
class GeneticCode:
    """A translation table with a set of start codons.

    The array properties are indexed by codon code, and have a 65th entry for an ambiguous codon.

    Attributes:
        number: The NCBI translation table number.
        start_codons: The codons that count as candidate starts.
    """

    number: int = DEFAULT_GENETIC_CODE
    start_codons: Sequence[str] = DEFAULT_START_CODONS

    @classmethod
    def from_options(cls, number: Any, start_codons: str | Sequence[str] | None) -> "GeneticCode":
        """Validate a command's options and build the genetic code.

        Args:
            number: The NCBI translation table number.
            start_codons: DNA or RNA codons, as a sequence or separated by commas or whitespace.
                None selects the default codons.

        Raises:
            UsageError: The table is not supported, or a start codon is malformed or a stop codon.
        """
        if number not in _REASSIGNED_CODONS:
            supported = ", ".join(map(str, _REASSIGNED_CODONS))
            raise UsageError(f"the genetic code must be one of {supported}, not {number!r}")
        if start_codons is None:
            return cls(number)
        text = start_codons if isinstance(start_codons, str) else ",".join(map(str, start_codons))
        code = cls(number, sorted(set(re.split(r"[,\s]+", text.strip().upper().replace("U", "T")))))
        if not set(code.start_codons) <= set(list_kmers(3)) or (code.is_start & code.is_stop).any():
            raise UsageError(
                f"start codons must be a list such as ATG,GTG,TTG with no stop codon, not {text!r}"
            )
        return code

    @property
    def amino_acids(self) -> NDArray[np.uint8]:
        """The ASCII code of each codon's amino acid: `*` for a stop, and `X` if ambiguous."""
        pairs = zip(list_kmers(3), _STANDARD_AMINO_ACIDS, strict=True)
        text = "".join(
            _REASSIGNED_CODONS[self.number].get(codon, amino_acid) for codon, amino_acid in pairs
        )
        return np.frombuffer(f"{text}X".encode(), np.uint8)

    @property
    def is_stop(self) -> NDArray[np.bool_]:
        """Whether each codon is a stop codon."""
        return self.amino_acids == ord("*")

    @property
    def is_start(self) -> NDArray[np.bool_]:
        """Whether each codon is one of `start_codons`."""
        return np.isin([*list_kmers(3), ""], self.start_codons)
