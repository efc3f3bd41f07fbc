"""The edges of a graph: those that its files list, and those that its gene sets imply."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from annot.datasets.labels import build_where_mask
from annot.errors import UsageError, format_count
from annot.expression.gene_ids import find_gene_name_corrections
from annot.pathways.readers import read_pathways

logger = logging.getLogger(__name__)

_EDGES_PER_BATCH = 4 << 20


def merge_pathway_files(
    files: Sequence[Path], where: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read pathway files as one graph.

    Args:
        files: The files, in any supported formats. A repeated path is read once.
        where: `COLUMN=VALUE` conditions on the rows of edge tables.

    Returns:
        The distinct explicit edges without self-loops (`EDGE_SCHEMA`), and every gene with each
        pathway that contains it (`MEMBER_SCHEMA`).

    Raises:
        UsageError: If there are conditions and a file is not an edge table.
    """
    edge_frames, member_frames = [], []
    set_names: set[str] = set()
    for file in dict.fromkeys(files):
        tables = read_pathways(file)
        edges = tables.edges
        if where:
            if tables.edge_metadata is None:
                raise UsageError(f"--where applies only to edge tables, and {file} is not one")
            edges = edges.filter(build_where_mask(tables.edge_metadata, where, file))
        # Gene sets with the same name in different files stay separate.
        is_duplicate = pl.col("clique") & pl.col("pathway").is_in(set_names)
        members = tables.members.with_columns(
            pathway=pl.when(is_duplicate)
            .then(pl.col("pathway") + f" ({file})")
            .otherwise("pathway")
        )
        set_names.update(members.filter("clique")["pathway"].unique())
        edge_frames.append(edges)
        member_frames.append(members)
    edges, members = pl.concat(edge_frames), pl.concat(member_frames)
    gene_names = pl.concat([edges["source"], edges["target"], members["gene"]])
    if corrections := find_gene_name_corrections(gene_names.unique(maintain_order=True)):
        edges = edges.with_columns(pl.col("source", "target").replace(corrections))
        members = members.with_columns(pl.col("gene").replace(corrections))
    if incomplete_count := edges.height - edges.drop_nulls(["source", "target"]).height:
        logger.warning("skipped %s with a missing gene", format_count(incomplete_count, "edge"))
    endpoints = [
        edges.select("pathway", gene=column, clique=False).unique(maintain_order=True)
        for column in ("source", "target")
    ]
    members = pl.concat([members, *endpoints]).drop_nulls("gene").unique(maintain_order=True)
    return edges.filter(pl.col("source") != pl.col("target")).unique(maintain_order=True), members


def count_clique_edges(clique_members: pl.DataFrame) -> int:
    """Count the pairs of genes within each `pathway` of the distinct rows `clique_members`."""
    set_sizes = clique_members["pathway"].unique_counts().cast(pl.Int64)
    return int((set_sizes * (set_sizes - 1) // 2).sum())


def iter_clique_edges(clique_members: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield batches of `pathway_edges`: each pair of genes within a set of `clique_members`."""
    members = clique_members.group_by("pathway", maintain_order=True).agg("gene").explode("gene")
    pathways, genes = (column.cast(pl.Enum(column.unique().sort())) for column in members)
    # A gene has an edge to each gene that follows it in its set.
    follower_count = pl.int_range(pl.len()).reverse().over("pathway")
    out_degrees = members.select(follower_count).to_series().to_numpy()
    batch_starts = np.flatnonzero(np.diff(out_degrees.cumsum() // _EDGES_PER_BATCH)) + 1
    for rows in np.split(np.arange(members.height, dtype=np.int32), batch_starts):
        degrees = out_degrees[rows]
        sources = rows.repeat(degrees)
        # The first target of a gene, minus the index of its first edge in the batch.
        target_offsets = (rows + 1 + degrees - degrees.cumsum()).astype(np.int32).repeat(degrees)
        targets = np.arange(len(sources), dtype=np.int32) + target_offsets
        yield (
            pathways.gather(sources)
            .to_frame()
            .with_columns(
                source=genes.gather(sources),
                target=genes.gather(targets),
                relation=pl.lit("same_set", pl.Enum(["same_set"])),
            )
        )
