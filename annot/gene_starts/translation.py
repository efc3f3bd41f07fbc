"""Translating the CDSs of an annotation into proteins."""

from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from annot.genome.coding_genes import CodingGenes
from annot.genome.double_stranded import AMBIGUOUS_CODON
from annot.genome.encoding import encode_bases, list_kmers

# By the amino acid in `transl_except`: the stop codon that encodes it, and its one-letter symbol.
_RECODED_STOPS = {"Sec": ("TGA", "U"), "Pyl": ("TAG", "O")}


def translate_proteins(
    coding_genes: CodingGenes, annotations: pl.DataFrame
) -> Iterator[tuple[str, str]]:
    """Yield a FASTA header and a protein sequence for each CDS that is not of a pseudogene.

    An internal stop codon becomes X, unless `transl_except` recodes it as selenocysteine or
    pyrrolysine. A repeated name gets the suffix `#2`, `#3`, and so on.

    Args:
        coding_genes: The genome and its CDSs.
        annotations: The rows from which the CDSs were built, for their attributes.
    """
    attributes = annotations["attributes"]
    products = attributes.str.extract("(?:^|;)product=([^;]*)")
    recoded_amino_acids = attributes.str.extract("(?:^|;)transl_except=[^;]*aa:(Sec|Pyl)")
    amino_acids = coding_genes.code.amino_acids
    name_counts: Counter[str] = Counter()
    for gene in coding_genes.table.filter(~pl.col("is_pseudo")).iter_rows(named=True):
        first_row, codons = gene["rows"][0], _extract_codons(coding_genes, gene)
        residues = amino_acids[codons]
        if recoded_amino_acid := recoded_amino_acids[first_row]:
            stop_codon, symbol = _RECODED_STOPS[recoded_amino_acid]
            residues[:-1][codons[:-1] == list_kmers(3).index(stop_codon)] = ord(symbol)
        protein = residues.tobytes().decode().removesuffix("*").replace("*", "X")
        # Every start codon is translated as methionine.
        if (
            protein
            and not gene["phase"]
            and (gene["is_complete"] or coding_genes.code.is_start[codons[0]])
        ):
            protein = "M" + protein[1:]
        start_pos, end_pos = gene["part_starts"][0], max(gene["part_ends"])
        location = f"{gene['contig']}:{start_pos}-{end_pos}({gene['strand']})"
        name = "_".join((gene["gene"] or location).split())
        name_counts[name] += 1
        if name_counts[name] > 1:
            name += f"#{name_counts[name]}"
        yield f"{name} {location} {unquote(products[first_row] or '')}".rstrip(), protein


def _extract_codons(coding_genes: CodingGenes, gene: dict[str, Any]) -> np.ndarray:
    """Join the parts of one row of `coding_genes.table`, and return its complete codons' codes."""
    starts, ends = np.array(gene["part_starts"]), np.array(gene["part_ends"])
    is_forward = gene["strand"] == "+"
    part_offsets = starts - starts[0] if is_forward else (ends.max() - ends)[::-1]
    part_lengths = (ends - starts + 1)[:: 1 if is_forward else -1]
    parts = [
        coding_genes.strands.bases[gene["start_offset"] + offset :][:length]
        for offset, length in zip(part_offsets, part_lengths, strict=True)
    ]
    base_codes = encode_bases(np.concatenate(parts))[gene["phase"] :]
    triplets = base_codes[: len(base_codes) // 3 * 3].reshape(-1, 3)
    return np.where(triplets.max(axis=1, initial=0) > 3, AMBIGUOUS_CODON, triplets @ [16, 4, 1])
