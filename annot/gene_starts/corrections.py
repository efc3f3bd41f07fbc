"""Applying corrected starts to an annotation: each CDS, and the features linked to it.

Coordinates here are oriented: they are negated on the minus strand, so that on both strands they
increase from a feature's 5' end to its 3' end.
"""

import logging
from collections import defaultdict
from typing import Any

import polars as pl

from annot.genome.formats.attributes import (
    convert_attributes_to_gff3,
    extract_attribute,
    has_gtf_syntax,
)

logger = logging.getLogger(__name__)

# The attributes that describe the old start, and are removed from a corrected CDS.
_OUTDATED_ATTRIBUTES_PATTERN = (
    r"(^|;) *(translation|start_type|start_codon|rbs_motif|rbs_spacer|length|original_start)=[^;]*"
)
_CONTAINER_TYPES = ("gene", "mrna", "transcript")
_FIVE_PRIME_UTR_TYPES = ("five_prime_utr", "5utr", "5'utr", "utr")

_Feature = dict[str, Any]


def correct_annotations(annotations: pl.DataFrame, genes: pl.DataFrame) -> pl.DataFrame:
    """Move the changed starts, and convert the annotation to GFF3's conventions.

    A moved CDS gains the attribute `original_start`. A feature that becomes empty is removed.

    Args:
        annotations: The genome's rows of `annotations`.
        genes: `StartPredictions.genes`.

    Returns:
        The rows of `corrected_annotations`.
    """
    is_gtf, linked = (
        has_gtf_syntax(annotations),
        annotations.with_columns(parents=_link_orphans_to_genes()),
    )
    # Two transcripts' parts would be read as one CDS if both were written as children of the gene.
    has_one_transcript = (
        pl.col("parents").list.first().filter(pl.col("type") == "CDS").n_unique() == 1
    )
    output_parents = (
        pl.when(has_one_transcript.over(extract_attribute("gene_id")))
        .then(linked["parents"])
        .otherwise("parents")
    )
    converted = convert_attributes_to_gff3(annotations.with_columns(parents=output_parents))
    annotations = annotations.with_columns(converted["attributes"])
    hierarchy = _FeatureHierarchy(linked.drop("attributes").to_dicts())
    original_start_by_row: dict[int, int] = {}
    for cds_rows, shift, contig_length, old_position in (
        genes.filter("changed").select("rows", "move", "length", "old_position").iter_rows()
    ):
        moved_rows = hierarchy.move_start(cds_rows, shift, contig_length)
        original_start_by_row |= dict.fromkeys(moved_rows, old_position)
    for row in (is_gtf & (annotations["type"] == "CDS")).arg_true():
        hierarchy.include_stop_codon(row)
    original_starts = pl.repeat(None, annotations.height, dtype=pl.Int64, eager=True).scatter(
        list(original_start_by_row), list(original_start_by_row.values())
    )
    # This is null for the rows that did not move.
    new_attributes = pl.col("attributes").str.replace_all(
        _OUTDATED_ATTRIBUTES_PATTERN, ""
    ) + pl.format(";original_start={}", original_starts)
    return annotations.with_columns(
        *(
            pl.Series(column, [feature[column] for feature in hierarchy.features], pl.Int64)
            for column in ("start_pos", "end_pos")
        ),
        attributes=pl.coalesce(
            new_attributes.str.replace_all(";;+", ";").str.strip_prefix(";"), "attributes"
        ),
    ).filter(pl.col("start_pos") <= pl.col("end_pos"))


def _link_orphans_to_genes() -> pl.Expr:
    """Return `parents`, plus the `gene_id` where the parent has no row, as in NCBI's GTF."""
    parents, gene_id = pl.col("parents"), extract_attribute("gene_id")
    is_orphan = ~parents.list.first().is_in(pl.col("id").implode()) & gene_id.is_not_null()
    return pl.when(is_orphan).then(parents.list.concat(gene_id)).otherwise(parents)


class _FeatureHierarchy:
    """An annotation's features, indexed by id, by parent and by span, and edited in place."""

    def __init__(self, features: list[_Feature]) -> None:
        self.features = features
        self._rows_by_id, self._rows_by_parent, self._container_rows_by_span = (
            defaultdict(list) for _ in range(3)
        )
        for row, feature in enumerate(features):
            self._rows_by_id[feature["contig"], feature["id"]].append(row)
            for parent in feature["parents"]:
                self._rows_by_parent[feature["contig"], parent].append(row)
            if feature["type"].lower() in _CONTAINER_TYPES:
                self._container_rows_by_span[_get_span(feature)].append(row)

    def move_start(self, cds_rows: list[int], shift: int, contig_length: int) -> list[int]:
        """Move the start of a CDS, with its start codon, 5' UTR, exon and ancestors.

        Args:
            cds_rows: The rows of the CDS's parts, with the 5' part first.
            shift: The distance downstream; negative for upstream.
            contig_length: Used to wrap a start that crosses the origin of a circular contig.

        Returns:
            The CDS rows whose start was moved.
        """
        cds = self.features[cds_rows[0]]
        old_start, contig = _get_five_prime(cds), cds["contig"]
        new_start = old_start + shift
        moved_rows = [
            row
            for row in dict.fromkeys(cds_rows)
            if _get_five_prime(self.features[row]) == old_start
        ]
        parent_ids = [parent for row in moved_rows for parent in self.features[row]["parents"]]
        sibling_rows = {
            row for parent in parent_ids for row in self._rows_by_parent[contig, parent]
        }
        # Innermost first, because a feature cannot shrink before its children have.
        container_rows = self._find_ancestor_rows(contig, parent_ids)
        # Some files do not link a gene to its CDS.
        same_span_rows = self._container_rows_by_span[_get_span(cds)]
        container_rows |= dict.fromkeys(
            sorted(same_span_rows, key=lambda row: self.features[row]["type"] == "gene")
        )
        for row in moved_rows:
            _set_five_prime(self.features[row], new_start)
        for sibling in (self.features[row] for row in sibling_rows):
            feature_type = sibling["type"].lower()
            if feature_type == "start_codon" and _get_five_prime(sibling) == old_start:
                _set_three_prime(sibling, new_start + 2)
                _set_five_prime(sibling, new_start)
            elif (
                feature_type in _FIVE_PRIME_UTR_TYPES and _get_three_prime(sibling) == old_start - 1
            ):
                _set_three_prime(sibling, new_start - 1)
            elif feature_type in ("exon", "mrna", "transcript"):
                self._resize_container(sibling, old_start, new_start)
        for child in (self.features[row] for row in self._rows_by_parent[contig, cds["id"]]):
            if _get_five_prime(child) < new_start:
                logger.warning("%r now starts after its %s", cds["id"], child["type"])
        for row in container_rows:
            self._resize_container(self.features[row], old_start, new_start)
        for feature in (
            self.features[row] for row in {*moved_rows, *sibling_rows, *container_rows}
        ):
            wrap_shift = (feature["start_pos"] - 1) // contig_length * contig_length
            feature["start_pos"] -= wrap_shift
            feature["end_pos"] -= wrap_shift
        return moved_rows

    def include_stop_codon(self, cds_row: int) -> None:
        """Extend the CDS in `cds_row` over its stop codon, which GTF excludes and GFF3 includes."""
        cds = self.features[cds_row]
        for parent in cds["parents"]:
            for row in self._rows_by_parent[cds["contig"], parent]:
                sibling = self.features[row]
                if (
                    sibling["type"] == "stop_codon"
                    and _get_five_prime(sibling) == _get_three_prime(cds) + 1
                ):
                    _set_three_prime(cds, _get_three_prime(sibling))

    def _find_ancestor_rows(self, contig: str, parent_ids: list[str]) -> dict[int, None]:
        """Return the rows of `parent_ids` and their ancestors, as a breadth-first ordered set."""
        ancestor_rows: dict[int, None] = {}
        queue, visited_ids = list(parent_ids), set()
        while queue:
            if (feature_id := queue.pop(0)) not in visited_ids:
                visited_ids.add(feature_id)
                rows = self._rows_by_id[contig, feature_id]
                ancestor_rows |= dict.fromkeys(rows)
                queue += [parent for row in rows for parent in self.features[row]["parents"]]
        return ancestor_rows

    def _resize_container(self, container: _Feature, old_start: int, new_start: int) -> None:
        """Adjust the 5' end of a feature that contains a CDS's old start.

        If it began at `old_start`, it now begins at `new_start`, or earlier if another child
        requires that. If it began further upstream, it is only ever extended.
        """
        five_prime = _get_five_prime(container)
        if not five_prime <= old_start <= _get_three_prime(container):
            return
        if five_prime == old_start:
            child_rows = self._rows_by_parent[container["contig"], container["id"]]
            required_starts = [
                _get_five_prime(child)
                for child in (self.features[row] for row in child_rows)
                if child["strand"] == container["strand"] and _get_five_prime(child) >= five_prime
            ]
        else:
            required_starts = [five_prime]
        _set_five_prime(container, min([new_start, *required_starts]))


def _get_span(feature: _Feature) -> tuple:
    return feature["contig"], feature["strand"], feature["start_pos"], feature["end_pos"]


def _get_five_prime(feature: _Feature) -> int:
    """Return the oriented coordinate of the feature's 5' end."""
    return -feature["end_pos"] if feature["strand"] == "-" else feature["start_pos"]


def _get_three_prime(feature: _Feature) -> int:
    """Return the oriented coordinate of the feature's 3' end."""
    return -feature["start_pos"] if feature["strand"] == "-" else feature["end_pos"]


def _set_five_prime(feature: _Feature, coordinate: int) -> None:
    """Move the feature's 5' end to the oriented `coordinate`."""
    feature.update(
        {"end_pos": -coordinate} if feature["strand"] == "-" else {"start_pos": coordinate}
    )


def _set_three_prime(feature: _Feature, coordinate: int) -> None:
    """Move the feature's 3' end to the oriented `coordinate`."""
    feature.update(
        {"start_pos": -coordinate} if feature["strand"] == "-" else {"end_pos": coordinate}
    )
