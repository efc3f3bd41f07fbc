"""Grouping of features into chains: the exons of one transcript, or the parts of one CDS.

A frame of chains has one row per part. The parts of a chain have the same integer in `chain`.
"""

import polars as pl

from annot.genome.formats.gff import MAX_POSITION

_START, _END, _ROLE = pl.col("start_pos"), pl.col("end_pos"), pl.col("role")
_PART_COLUMNS = [
    *("row", "role", "contig", "strand", "start_pos", "end_pos", "gene", "transcript"),
    *("is_trans_spliced", "exon_number", "phase", "is_incomplete"),
]

IS_ORPHAN_EXON = (_ROLE == "exon") & pl.col("parent").is_null()


class ChainBuilder:
    """Builds the chains of one annotation file.

    Args:
        features: The result of `extract_gene_features`.
        circular_contigs: The `contig` and `length` of the contigs whose origin a chain may cross.

    Attributes:
        parent_features: One row per feature that can have parts, such as a gene or an mRNA, with
            its ID in `transcript` and its extent in `span_start` and `span_end`.
    """

    def __init__(self, features: pl.DataFrame, circular_contigs: pl.DataFrame) -> None:
        self._circular_contigs = circular_contigs
        self.parent_features = (
            features.select(
                *("row", "contig", "strand", "parent", "is_trans_spliced"),
                transcript="id",
                span_start=_START,
                span_end=_END,
            )
            .filter(features["role"] == "other")
            .unique("row", keep="first", maintain_order=True)
            .drop("row")
        )
        self._parts = self._assign_transcripts(features)

    def build_transcript_chains(self) -> pl.DataFrame:
        """Return each transcript's exons or, if it has none, its CDS parts and stop codon."""
        parts = self._parts
        chains = parts.select(*_PART_COLUMNS, chain="transcript_key")
        exons = chains.filter(parts.select((_ROLE == "exon") & ~IS_ORPHAN_EXON).to_series())
        exon_spans = exons.group_by(transcript_key="chain").agg(
            span_start=_START.min(), span_end=_END.max()
        )
        exon_spans = parts.select("transcript_key").join(
            exon_spans, on="transcript_key", how="left", maintain_order="left"
        )
        span_start, span_end = exon_spans["span_start"], exon_spans["span_end"]
        is_coding = parts["role"].is_in(["cds", "stop_codon"])
        # A file that was filtered to a region may have a CDS part without its exon.
        cds_outside_exons = chains.filter(
            parts["role"] == "cds", (span_start > _END) | (span_end < _START)
        )
        # A CDS whose second parent is a protein is already covered by its transcript's exons.
        covered_rows = parts.select("row").filter(is_coding & span_start.is_not_null())
        without_exons = parts.filter(is_coding & span_start.is_null())
        without_exons = without_exons.join(
            covered_rows, on="row", how="anti", maintain_order="left"
        )
        return self._unwrap_at_origin(
            pl.concat([exons, cds_outside_exons, _group_by_product(without_exons)])
        )

    def build_cds_chains(self) -> pl.DataFrame:
        """Return the parts of each CDS."""
        return self._unwrap_at_origin(_group_by_product(self._parts.filter(_ROLE == "cds")))

    def build_utr_chains(self) -> pl.DataFrame:
        """Return the UTR and CDS parts of each transcript that has UTR rows but no exons."""
        key = pl.col("transcript_key")
        keys_with_utrs, keys_with_exons = (
            key.filter(_ROLE.eq(role)).implode() for role in ("utr", "exon")
        )
        parts = self._parts.select(*_PART_COLUMNS, key)
        if not (parts["role"] == "utr").any():
            parts = parts.clear()
        parts = parts.filter(
            _ROLE.is_in(["utr", "cds", "stop_codon"]),
            key.is_in(keys_with_utrs),
            ~key.is_in(keys_with_exons),
        )
        return self._unwrap_at_origin(parts.select(*_PART_COLUMNS, chain=key))

    def _assign_transcripts(self, features: pl.DataFrame) -> pl.DataFrame:
        """Add `transcript`, which is the parent, else the ID, else the location, and its hash key.

        If any exon has no strand, unstranded parts inherit the strand of their transcript.
        """
        cluster_ids = features.select("id").filter(features["role"] == "cluster").to_series()
        parent = pl.when(~pl.col("parent").is_in(cluster_ids.implode())).then("parent")
        parts = features.with_columns(transcript=pl.coalesce(parent, "id"))
        if parts["transcript"].has_nulls():
            location = pl.format("{}:{}-{}", "contig", _START, _END)
            parts = parts.with_columns(pl.col("transcript").fill_null(location))
        if parts.select(((pl.col("strand") == ".") & (_ROLE == "exon")).any()).item():
            keys = ["contig", "transcript"]
            strands = self.parent_features.select(*keys, parent_strand="strand").unique(
                keys, keep="none"
            )
            joined = parts.join(strands, on=keys, how="left", maintain_order="left")
            parts = parts.with_columns(
                strand=pl.coalesce(
                    pl.col("strand").replace(".", None), joined["parent_strand"], "strand"
                )
            )
        return parts.with_columns(
            transcript_key=hash_columns("contig", "strand", "gene", "transcript")
        )

    def _unwrap_at_origin(self, chains: pl.DataFrame) -> pl.DataFrame:
        """Add the contig's length to the positions of the parts that follow the origin.

        A chain crosses the origin if it has a gap of more than half its circular contig, unless
        its transcript's row spans that gap. The parts below the gap then follow the origin.
        """
        if self._circular_contigs.is_empty():
            return chains
        length, span_start, span_end = pl.col("length"), pl.col("span_start"), pl.col("span_end")
        # Some tools write a feature that crosses the origin as spanning the entire contig.
        long_transcripts = (
            self.parent_features.join(self._circular_contigs, on="contig")
            .filter(
                (span_end - span_start) * 2 > length,
                (span_start > 1) | (span_end < length),
                span_end <= length,
            )
            .select("contig", "transcript", spans_gap=True)
            .unique()
        )
        is_long_gap = (_START - pl.col("previous_max_end")) * 2 > length
        follows_long_gap = is_long_gap & pl.col("spans_gap").is_null()
        start_after_gap = _START.filter(follows_long_gap).min().over("chain")
        shift = pl.when(start_after_gap > _START).then(length).otherwise(0)
        return (
            add_previous_max_end(chains)
            .join(self._circular_contigs, on="contig", how="left")
            .join(long_transcripts, on=["contig", "transcript"], how="left")
            .with_columns(_START + shift, _END + shift)
            .sort("row", "chain")
            .select(chains.columns)
        )


def hash_columns(*columns: str | pl.Expr) -> pl.Expr:
    """Hash `columns` into one integer, on which sorts and joins are several times faster."""
    return pl.struct(*columns).hash()


def add_previous_max_end(chains: pl.DataFrame) -> pl.DataFrame:
    """Sort `chains` by chain and start, and add `previous_max_end`.

    That column is the highest `end_pos` of the chain's previous parts, or null for its first part.
    """
    chains = chains.sort("chain", "start_pos")
    # Shifting each chain above all previous chains lets one cumulative maximum serve them all.
    chain_offset = pl.col("chain").rle_id().cast(pl.Int64) * (2 * MAX_POSITION)
    max_end = (_END + chain_offset).cum_max().shift() - chain_offset
    return chains.with_columns(previous_max_end=pl.when(max_end > 0).then(max_end))


def _group_by_product(parts: pl.DataFrame) -> pl.DataFrame:
    """Return one chain per CDS, with the stop codon if its transcript has only that CDS.

    The CDSs of one transcript are distinguished by ID if some of its parts share an ID. Otherwise
    each part may have a unique ID, so they are distinguished by `product`.
    """
    cds = parts.filter(_ROLE == "cds")
    has_shared_ids = pl.col("id").drop_nulls().is_duplicated().any()
    id_usage = cds.group_by("transcript_key").agg(has_shared_ids=has_shared_ids)
    product = pl.when("has_shared_ids").then(pl.coalesce("id", "product")).otherwise("product")
    cds = cds.join(id_usage, on="transcript_key", maintain_order="left")
    cds = cds.with_columns(chain=hash_columns("transcript_key", product.alias("product"))).drop(
        "has_shared_ids"
    )
    single_chains = (
        cds.select("transcript_key", "chain").unique().unique("transcript_key", keep="none")
    )
    stop_codons = parts.filter(_ROLE == "stop_codon").join(
        single_chains, on="transcript_key", maintain_order="left"
    )
    return pl.concat([cds, stop_codons]).select(*_PART_COLUMNS, "chain")
