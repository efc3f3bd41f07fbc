"""Sampling true and false gene starts as labelled windows, as in Meinicke et al. (2004)."""

import numpy as np
import polars as pl

from annot.errors import InputError
from annot.genome.coding_genes import CodingGenes
from annot.genome.double_stranded import wrap_position
from annot.genome.encoding import encode_bases
from annot.genome.genetic_codes import INITIATION_CODONS, GeneticCode
from annot.genome.intervals import Intervals
from annot.genome.sequence import to_strings
from annot.sequences.site_sampling import SampleSize, SiteRequest, resolve_sample_size

# A false start is less than this many bases from its gene's true start.
FALSE_START_DISTANCE_LIMIT = 60


def sample_start_sites(
    coding_genes: CodingGenes, request: SiteRequest, regions: Intervals, rng: np.random.Generator
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Sample annotated starts, and as false starts the in-frame start codons near them.

    Args:
        coding_genes: The genome and its annotated genes.
        request: The flank and the sample sizes. By default all sites are used.
        regions: The offsets in the concatenated genome from which to sample.
        rng: Draws the sample. False starts come only from the genes of sampled true starts.

    Returns:
        The rows of `examples`, and the `site_counts` of the dataset's summary.

    Raises:
        InputError: If there are too few sites, or the genes do not fit the genetic code.
    """
    coding_genes.validate_genetic_code()
    strands, table, flank = coding_genes.strands, coding_genes.table, request.flank
    is_initiation_codon = (
        GeneticCode(start_codons=INITIATION_CODONS).is_start | coding_genes.code.is_start
    )
    # A CDS in several parts may have a frameshift; one in a single part must be an open frame.
    is_usable = table["is_complete"] & (table["is_orf"] | (table["part_starts"].list.len() > 1))
    is_usable &= pl.Series(
        is_initiation_codon[coding_genes.codons[table["start_offset"].to_numpy()]]
    )
    genes = (
        table.filter(is_usable).unique("start_offset", keep="first").sort("contig", "start_offset")
    )
    starts, ends = genes["start_offset"].to_numpy(), genes["end_offset"].to_numpy()
    gene_indices, offsets = coding_genes.find_candidate_starts(
        starts, ends, starts + FALSE_START_DISTANCE_LIMIT - 1
    )
    is_true = offsets == starts[gene_indices]
    is_false = (offsets > starts[gene_indices] - FALSE_START_DISTANCE_LIMIT) & ~np.isin(
        offsets, table["start_offset"].to_numpy()
    )
    sites = (
        genes[gene_indices]
        .with_columns(codon_offset=offsets, positive=is_true)
        .filter(is_true | is_false)
    )
    window_ends = [
        strands.to_position(pl.col("codon_offset") + shift) for shift in (-flank, flank - 1)
    ]
    start_pos = wrap_position(pl.min_horizontal(window_ends))
    sites = sites.unique("codon_offset", keep="first", maintain_order=True).with_columns(
        position=wrap_position(strands.to_position(pl.col("codon_offset"))),
        start_pos=start_pos,
        end_pos=start_pos + 2 * flank - 1,
        group_id=pl.format(
            "{}:{}:{}",
            "contig",
            wrap_position(strands.to_position(pl.col("end_offset") - 1)),
            "strand",
        ),
    )
    # `regions` uses the offsets of the concatenated genome, which has no padding.
    contig_starts = strands.contigs.select(
        "contig", contig_start=pl.col("length").cum_sum() - pl.col("length")
    )
    genome_offsets = sites.join(contig_starts, on="contig", maintain_order="left").select(
        pl.col("contig_start") + pl.col("position") - 1
    )
    sites = sites.filter(regions.contains(genome_offsets.to_series().to_numpy()))
    windows = strands.get_windows(sites["codon_offset"].to_numpy() - flank, 2 * flank)
    is_unambiguous = encode_bases(windows).max(axis=1) < 4
    sites = sites.with_columns(sequence=to_strings(windows)).filter(is_unambiguous)
    counts = {
        "available_true": int(sites["positive"].sum()),
        "available_false": int((~sites["positive"]).sum()),
        "skipped_incomplete_genes": int((~is_usable).sum()),
        "skipped_with_n_or_at_contig_ends": int((~is_unambiguous).sum()),
    }
    true_sites = _sample_rows(sites.filter("positive"), request.positives, "true", rng)
    false_sites = sites.filter(~pl.col("positive"))
    if true_sites.height < counts["available_true"]:
        false_sites = false_sites.filter(pl.col("group_id").is_in(true_sites["group_id"].implode()))
    examples = pl.concat([true_sites, _sample_rows(false_sites, request.negatives, "false", rng)])
    return examples, counts


def _sample_rows(
    sites: pl.DataFrame, size: SampleSize, label: str, rng: np.random.Generator
) -> pl.DataFrame:
    """Draw `size` of `sites` without replacement; `label` names them in an error."""
    if sites.is_empty():
        raise InputError(f"found no usable {label} start in the region or genome")
    if size is None or size == "all":
        return sites
    return sites[
        rng.choice(sites.height, resolve_sample_size(size, sites.height, label), replace=False)
    ]
