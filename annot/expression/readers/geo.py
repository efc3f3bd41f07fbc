"""Readers of GEO's series matrix, DataSet (GDS) and platform (GPL) files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from annot.errors import InputError
from annot.expression.matrix import ExpressionMatrix, build_metadata_frame
from annot.expression.readers.numeric_table import read_numeric_table
from annot.io.rows import Row
from annot.io.tables import Table
from annot.io.text import read_lines

_FIRST_LINE = re.compile(
    r'"?(\^(database|dataset|annotation|platform|series)|!(series|sample)_)', re.I
)
_TABLE_MARKER = re.compile(r'"?!(series_matrix|dataset|platform)_table_(begin|end)', re.I)
_WRONG_FILE_HINT = (
    "for samples, give the series matrix or the GDS file, not a family or a platform file"
)


class GeoFile(NamedTuple):
    """A GEO file, read up to the header of its first table.

    Attributes:
        metadata_rows: The lines above the table.
        table_kind: `series_matrix`, `dataset` or `platform`.
        table: The table, whose rows are still to be read.
    """

    metadata_rows: list[Row]
    table_kind: str
    table: Table


def is_geo(first_line: str) -> bool:
    """Return whether a file's `first_line` begins a SOFT file or a series matrix."""
    return bool(_FIRST_LINE.match(first_line))


def read_geo_matrix(path: Path) -> ExpressionMatrix:
    """Read the values and the sample metadata of the series matrix or GDS file at `path`."""
    metadata_rows, table_kind, table = open_geo_file(path)
    if table_kind == "platform":
        raise InputError(
            f"{path} begins with a platform's table, which --probes takes; the values are in "
            "the series matrix or the GDS file"
        )
    first_row = next(table.rows, None)
    if first_row is None:
        raise InputError(
            f"{path} has an empty table, as a sequencing series does; load the counts from its "
            "supplementary files, and give this file to --samples"
        )
    table = replace(table, rows=chain([first_row], table.rows))
    numeric_table = read_numeric_table(
        table, is_text_column=lambda name: not name.startswith("GSM"), is_text_row=lambda _: False
    )
    matrix = ExpressionMatrix.from_numeric_table(numeric_table, table.header)
    metadata = _parse_sample_metadata(path, metadata_rows, matrix.samples.to_list())
    return replace(matrix, sample_metadata=metadata, has_probe_ids=True)


def read_geo_samples(path: Path) -> pl.DataFrame:
    """Read only the sample metadata of the GEO file at `path`, as a sample sheet."""
    metadata_rows, _, table = open_geo_file(path)
    samples = [name for name in table.header if name.startswith("GSM")]
    if not samples:
        raise InputError(f"the first table of {path} names no GSM sample; {_WRONG_FILE_HINT}")
    metadata = _parse_sample_metadata(path, metadata_rows, samples)
    return metadata.with_columns(geo_accession=pl.Series(samples))


def open_geo_file(path: Path) -> GeoFile:
    """Read `path` up to the header of its first table, or raise `InputError` if it has none."""
    lines = enumerate(read_lines(path), 1)
    metadata_rows: list[Row] = []
    for line_number, line in lines:
        if marker := _TABLE_MARKER.match(line):
            rows = _iter_table_rows(path, lines)
            header_line, header = next(rows, (line_number, [""]))
            return GeoFile(metadata_rows, marker[1].lower(), Table(path, header_line, header, rows))
        metadata_rows.append((line_number, _split_line(line)))
    raise InputError(f"{path} has no table; it may be truncated, or else {_WRONG_FILE_HINT}")


def _iter_table_rows(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
    """Yield the non-blank rows up to the table's end marker, which must be present."""
    for line_number, line in lines:
        if _TABLE_MARKER.match(line):
            return
        if line.strip():
            yield line_number, _split_line(line)
    raise InputError(f"{path} ends before its table does; download or copy it again")


def _split_line(line: str) -> list[str]:
    """Split at tabs and remove all quotes: GEO does not escape them, and no cell has a tab."""
    return line.rstrip("\n ").replace('"', "").split("\t")


def _parse_sample_metadata(
    path: Path, metadata_rows: list[Row], samples: list[str]
) -> pl.DataFrame:
    """Return a column for each attribute and a row for each sample. Repeats are joined by `; `."""
    attributes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, sample, value in chain(
        _iter_series_attributes(path, metadata_rows, samples),
        _iter_subset_attributes(metadata_rows),
    ):
        attributes[name][sample].append(value.strip())
    return build_metadata_frame(
        {
            name: ["; ".join(values_by_sample[sample]) for sample in samples]
            for name, values_by_sample in attributes.items()
        }
    )


def _iter_series_attributes(
    path: Path, metadata_rows: list[Row], samples: list[str]
) -> Iterator[tuple[str, str, str]]:
    """Yield the attribute name, sample and value of each cell of the `!Sample_` lines."""
    rows = [(number, cells) for number, cells in metadata_rows if cells[0].startswith("!Sample_")]
    accession_rows = (cells[1:] for _, cells in rows if cells[0].endswith("_geo_accession"))
    accessions = [accession for accession in next(accession_rows, samples) if accession]
    standard_attributes = []
    for line_number, (key, *values) in rows:
        if len(values) < len(accessions):
            problem = f"{len(values)} values for {len(accessions)} samples"
            raise InputError.from_line(path, line_number, problem)
        name = key.removeprefix("!Sample_").removesuffix("_ch1")
        for sample, value in zip(accessions, values, strict=False):
            # If a sample lacks a characteristic, its later ones move up a line, so each cell's
            # own `tag:` decides its column.
            tag, separator, tagged_value = value.partition(":")
            if name.startswith("characteristics") and separator:
                yield tag.strip() + name.removeprefix("characteristics"), sample, tagged_value
            elif value:
                # The prefix separates GEO's `label` and `status` from characteristics so named.
                standard_attributes.append((f"Sample_{name}", sample, value))
    yield from standard_attributes


def _iter_subset_attributes(metadata_rows: list[Row]) -> Iterator[tuple[str, str, str]]:
    """Yield the attribute name, sample and value of each member of a GDS file's subsets."""
    subsets: list[dict[str, str]] = []
    for _, cells in metadata_rows:
        key, _, value = (part.strip() for part in cells[0].partition("="))
        if key.upper() == "^SUBSET":
            subsets.append(defaultdict(str))
        elif subsets and key.startswith("!subset_"):
            subsets[-1][key.removeprefix("!subset_")] = value
    for subset in subsets:
        for sample in subset["sample_id"].split(","):
            yield subset["type"], sample.strip(), subset["description"]
