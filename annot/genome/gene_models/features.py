"""The subset of an annotation's rows and columns from which gene models are built."""

import polars as pl

from annot.genome.formats.attributes import extract_attribute, has_attribute

# Feature types in lower case. SNAP, geneid and GeneMark name a CDS part after its order in a gene.
_TYPES_BY_ROLE = {
    "exon": ["exon", "pseudogenic_exon", "noncoding_exon", "so:0000147"],
    "cds": [
        *("cds", "coding_exon", "pseudogenic_cds", "so:0000316"),
        *("einit", "eterm", "esngl", "first", "initial", "internal", "terminal", "single"),
    ],
    "stop_codon": ["stop_codon"],
    "utr": ["utr", "five_prime_utr", "three_prime_utr", "5utr", "3utr", "5'utr", "3'utr"],
    "intron": ["intron"],
    # The children of a cluster are separate genes.
    "cluster": ["operon", "gene_cluster", "region", "contig", "chromosome"],
    "other": [],
}
_ROLES_BY_TYPE = {
    feature_type: role for role, types in _TYPES_BY_ROLE.items() for feature_type in types
}
FeatureRole = pl.Enum(list(_TYPES_BY_ROLE))
# A feature's `row` is `line * ROWS_PER_LINE + index in its batch`. The line alone is not unique,
# because all features of a GenBank record have the line number of the record.
ROWS_PER_LINE = 2**24


def extract_gene_features(rows: pl.DataFrame, *, has_one_id_per_cds: bool) -> pl.DataFrame:
    """Select the parts of genes, and every feature that can be a parent.

    Args:
        rows: The rows of an `AnnotationBatch`.
        has_one_id_per_cds: Whether all parts of a CDS are known to share one ID, as for GenBank.

    Returns:
        One row per feature and `parent`, with its location, `phase`, `id`, `gene`, `role`, `row`,
        `exon_number` and `is_trans_spliced`. CDS rows also have `is_incomplete`, `genetic_code`
        and `product`, which is the ID if `has_one_id_per_cds`, else the `protein_id`.
    """
    types = rows["type"].unique()
    roles = [_ROLES_BY_TYPE.get(feature_type.lower(), "other") for feature_type in types]
    role = rows["type"].replace_strict(types, roles, return_dtype=FeatureRole)
    cds_columns = rows.select("id", pl.when(role == "cds").then("attributes")).select(
        product=pl.col("id") if has_one_id_per_cds else extract_attribute("protein_id"),
        is_incomplete=has_attribute("partial|pseudo", "true|1|01"),
        genetic_code=extract_attribute("transl_table").cast(pl.Int32, strict=False),
    )
    # Exon numbers separate the copies of a gene in GTF files that have no transcript rows.
    has_transcript_rows = (rows["id"].is_not_null() & (rows["parents"].list.len() > 0)).any()
    needs_exon_numbers = rows["gene"].count() and not has_transcript_rows
    exon_number = extract_attribute("exon_number") if needs_exon_numbers else pl.lit(None)
    features = rows.select(
        *("contig", "start_pos", "end_pos", "strand", "phase", "id", "gene"),
        *cds_columns,
        role=role,
        row=pl.col("line") * ROWS_PER_LINE + pl.int_range(pl.len()),
        parent="parents",
        exon_number=exon_number.cast(pl.Int32, strict=False),
        is_trans_spliced=pl.col("attributes").str.contains(
            r'trans(_splicing[= ]|-splicing *([;,"]|$))'
        ),
    )
    features = features.filter((role != "other") | pl.col("id").is_not_null())
    return features.explode("parent", empty_as_null=True)
