"""Gene identifiers: which genes a feature measures, and whether two names are the same gene."""

import logging
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from annot.errors import InputError, format_count, format_names
from annot.io.columns import find_matching_columns, is_accession_column
from annot.resources import HUMAN_GENES_FILE

logger = logging.getLogger(__name__)

# One row for each gene of each feature. `row` is the feature's index; either name may be null.
GENE_SCHEMA = {"row": pl.Int64, "entrez": pl.String, "symbol": pl.String}

# Matched against `normalize_name` of each column, in order of preference.
_GENE_HEADERS = [
    r".*(entrez|ncbigene|locuslink).*",
    r"(official|hgnc|mgi|gene|approved|pr)*symbols?",
    r"(external|ilmn)?gene(name)?s?",
    r"geneids?",
]
_GENE_SEPARATOR_PATTERN = r"\s*(///|[;,|])\s*"
_THOUSANDS_SEPARATED_PATTERN = r"^[1-9]\d{0,2}([,. '\u2019\u202f]\d{3})+$"
_MONTH_PATTERN = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mrz|m\u00e4r|mai|okt|dez)"
_TEXT_DATE_PATTERN = (
    rf"(?i)^(\d\d?[-./ ]+{_MONTH_PATTERN}[a-z]*\.?([-./ ]+\d+)?|{_MONTH_PATTERN}[-. ]+\d{{2,4}}"
    r"|\d{4}-\d\d-\d\d([ T].*)?|\d\d?/\d\d?/\d{2,4}|\d\d?\.\d\d?\.\d{4})$"
)
# A spreadsheet's serial day number, for a date from 1982 on.
_SERIAL_DATE_PATTERN = r"^[34]\d{4}$"
# The result of a spreadsheet's conversion of a symbol such as MARCH1 to a date.
_DATE_PATTERN = f"{_TEXT_DATE_PATTERN}|{_SERIAL_DATE_PATTERN}"
_MIN_IDS_FOR_DENSITY_TEST = 100
# False for placeholders such as `NA`, `#REF!` and `---`.
_IS_GENE_NAME = pl.col("name").str.contains(r"\w") & ~pl.col("name").str.contains(
    r"^NA$|^#.*[!?]$|^--"
)


def find_gene_columns(header: list[str]) -> list[str]:
    """Return the names in `header` that indicate Entrez ids or symbols, the most specific first."""
    return find_matching_columns(header, _GENE_HEADERS)


def has_gene_column(header: list[str]) -> bool:
    """Return whether a name in `header` indicates Entrez ids or symbols."""
    return bool(find_gene_columns(header))


def parse_gene_columns(columns: list[pl.Series]) -> pl.DataFrame:
    """Split columns of gene names into one row for each gene.

    Args:
        columns: Text with a cell for each feature, which may list several genes. Only the first
            column of mostly Entrez ids and the first column of symbols are used.

    Returns:
        A frame of `GENE_SCHEMA`. An id and a symbol are paired by their position in the two lists.

    Raises:
        InputError: If a spreadsheet has rounded the ids to scientific notation.
    """
    frames_by_kind: dict[str, pl.DataFrame] = {}
    for column in columns:
        names = (
            _restore_integer_ids(column)
            .str.replace_all(_GENE_SEPARATOR_PATTERN, "\t")
            .str.split("\t")
            .to_frame("name")
            .with_row_index("row")
            .explode("name")
            .select(
                pl.col("row").cast(pl.Int64),
                pl.col("name").str.strip_chars(),
                list_index=pl.int_range(pl.len()).over("row"),
                list_length=pl.len().over("row"),
            )
            .filter(_IS_GENE_NAME)
        )
        is_entrez = 2 * names["name"].str.contains(r"^\d+$").sum() > names.height
        kind = "entrez" if is_entrez else "symbol"
        if names.height and kind not in frames_by_kind:
            valid_names = names if is_entrez else _drop_dates(names)
            frames_by_kind[kind] = valid_names.rename({"name": kind})
    if not frames_by_kind:
        return pl.DataFrame(schema=GENE_SCHEMA)
    # Lists of unequal length cannot be paired, so their names stay in separate rows.
    join_keys = ["row", "list_index", "list_length"]
    genes, *other_frames = frames_by_kind.values()
    for other_frame in other_frames:
        genes = genes.join(other_frame, on=join_keys, how="full", coalesce=True)
    null_columns = {
        kind: pl.lit(None, pl.String) for kind in ("entrez", "symbol") if kind not in frames_by_kind
    }
    genes = genes.with_columns(**null_columns).sort(join_keys)
    return genes.select(*GENE_SCHEMA).unique(maintain_order=True)


def find_gene_name_corrections(names: pl.Series) -> dict[str, str | None]:
    """Map each damaged one of the distinct `names` to its Entrez id, and a placeholder to None."""
    frame = pl.DataFrame({"original": names, "name": _restore_integer_ids(names)})
    _warn_of_dates(frame["name"].filter(~frame["name"].str.contains(r"^\d+$")))
    corrected = frame.with_columns(pl.when(_IS_GENE_NAME).then("name"))
    return dict(corrected.filter(pl.col("name").ne_missing(pl.col("original"))).iter_rows())


def _restore_integer_ids(cells: pl.Series) -> pl.Series:
    """Undo the number formatting of Entrez ids, as in `7,157`, `7157.0` or R's `1e+05`."""
    cells = cells.str.replace(r"^(\d+)\.0$", "$1")
    if len(rounded_ids := cells.filter(cells.str.contains(r"^\d([.,]\d+)?E\+\d+$"))):
        raise InputError(
            f"a spreadsheet has written gene ids such as {rounded_ids[0]} in scientific notation, "
            "which may drop digits; format the column as text, or use the original file"
        )
    # If any id has four digits without a separator, `7,157` is a list of two ids.
    if not cells.str.contains(r"\d{4}").any():
        has_separators = cells.str.contains(_THOUSANDS_SEPARATED_PATTERN)
        cells = cells.str.replace_all(r"\D", "").zip_with(has_separators, cells)
    integers = cells.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String)
    return integers.zip_with(cells.str.contains(r"^\d(\.\d+)?e\+\d+$"), cells)


def _drop_dates(names: pl.DataFrame) -> pl.DataFrame:
    """Drop, with a warning, the rows whose `name` a spreadsheet has converted to a date."""
    is_date = names["name"].str.contains(_DATE_PATTERN)
    _warn_of_dates(names["name"].filter(is_date))
    return names.filter(~is_date)


def _warn_of_dates(names: pl.Series) -> None:
    if len(dates := names.filter(names.str.contains(_DATE_PATTERN)).unique(maintain_order=True)):
        logger.warning(
            "a spreadsheet seems to have converted %s to dates, which will match no gene: %s; "
            "take the names from the original file",
            format_count(len(dates), "gene name"),
            format_names(dates, 50),
        )


def infer_feature_genes(
    ids: pl.Series, metadata: pl.DataFrame, has_probe_ids: bool
) -> pl.DataFrame:
    """Find the genes of a matrix's features without a probe table.

    Args:
        ids: The features' ids. Without gene columns they are interpreted as gene names, unless
            they are probe ids or nearly consecutive numbers.
        metadata: The matrix's feature metadata, which may have gene columns.
        has_probe_ids: Whether `ids` are known not to be gene names.

    Returns:
        A frame of `GENE_SCHEMA`.
    """
    # IDENTIFIER is the symbol column of a GEO DataSet.
    column_names = find_gene_columns(metadata.columns) or [
        name for name in metadata.columns if name == "IDENTIFIER"
    ]
    if column_names:
        columns = [metadata[name] for name in column_names]
        # 10x and others use symbols as ids, with Ensembl ids as metadata.
        has_opaque_ids = (
            has_probe_ids or is_accession_column(ids) or ids.str.contains(r"^\d+$").all()
        )
        if not has_opaque_ids and all(map(_is_stable_id_column, columns)):
            columns.insert(0, ids)
        return parse_gene_columns(columns)
    numbers = ids.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
    # Entrez ids are sparse, whereas row numbers and microarray spot numbers are dense.
    is_dense = len(numbers) >= _MIN_IDS_FOR_DENSITY_TEST and np.ptp(numbers) < 2 * len(numbers)
    return parse_gene_columns([] if has_probe_ids or is_dense else [ids])


def _is_stable_id_column(names: pl.Series) -> bool:
    """Return whether most names are stable ids such as `ENSG00000141510`."""
    return 2 * names.str.contains(r"^[A-Za-z]+\d{7}").sum() > names.count()


def map_probes_to_genes(ids: pl.Series, probes: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Look up the genes of a matrix's features in a probe table.

    Args:
        ids: The features' ids.
        probes: The table. Its probe column is the one that contains the most `ids`.
        path: The table's file, to name in error messages.

    Returns:
        A frame of `GENE_SCHEMA`, in which `row` is an index into `ids`.

    Raises:
        InputError: If no column contains any of `ids`, or none has genes.
    """
    if not has_gene_column(probes.columns):
        if probes.width == 2 and probes.columns[0] in ids:
            # The table has no header, so its column names are the first probe and its gene.
            probes = pl.DataFrame([probes.columns], probes.schema, orient="row").vstack(probes)
        if "gene_assignment" in probes:
            probes = probes.with_columns(
                symbol=_extract_assignment_field(1), entrez=_extract_assignment_field(4)
            )
    match_counts = {column.name: int(ids.is_in(column.implode()).sum()) for column in probes}
    probe_column = max(match_counts, key=match_counts.__getitem__)
    if not match_counts[probe_column]:
        raise InputError(
            f"no column of {path} names the matrix's features, {format_names(ids)}; its first "
            f"column has {format_names(probes.to_series().drop_nulls())}. Is it for another "
            "platform?"
        )
    gene_columns = find_gene_columns(probes.columns)
    if probes.width == 2 and set(gene_columns) <= {probe_column}:
        other_column = probes.drop(probe_column).to_series()
        is_description = 2 * other_column.str.contains(r"\w \w").sum() > other_column.count()
        if not is_description:
            gene_columns = [other_column.name, *gene_columns]
    if not gene_columns:
        raise InputError(
            f"{path} has no column named symbol or entrez: {format_names(probes.columns)}"
        )
    genes = parse_gene_columns([probes[name] for name in gene_columns])
    genes = genes.with_columns(id=probes[probe_column].gather(genes["row"])).drop("row")
    indexed_ids = ids.to_frame("id").with_columns(row=pl.int_range(pl.len()))
    feature_genes = indexed_ids.join(genes, on="id", maintain_order="left_right")
    return feature_genes.select(*GENE_SCHEMA).unique(maintain_order=True)


def _extract_assignment_field(field_index: int) -> pl.Expr:
    """Extract one field from each record of Affymetrix's `gene_assignment` column.

    Its format is `transcript // symbol // title // band // Entrez id /// next record ...`.
    """
    field = pl.element().str.split(" // ").list.get(field_index, null_on_oob=True).fill_null("")
    return pl.col("gene_assignment").str.split(" /// ").list.eval(field).list.join(" /// ")


def format_gene_labels(genes: pl.DataFrame, n_features: int) -> pl.Series:
    """Join each feature's symbols, or else its Entrez ids, as `A /// B`.

    Args:
        genes: A frame of `GENE_SCHEMA`.
        n_features: The number of features, including those without a gene.

    Returns:
        A label for each feature, or null if it has no gene.
    """
    symbols, ids = (
        pl.col(name).drop_nulls().unique(maintain_order=True).str.join(" /// ").replace("", None)
        for name in ("symbol", "entrez")
    )
    labels = genes.group_by("row").agg(symbols, ids)
    labels = labels.select("row", label=pl.coalesce("symbol", "entrez"))
    nulls = pl.repeat(None, n_features, dtype=pl.String, eager=True)
    return nulls.scatter(labels["row"], labels["label"])


def normalize_gene_names(names: pl.Series) -> pl.Series:
    """Replace each known human Entrez id in `names` by its symbol, to give comparison keys.

    All other names are unchanged, so the keys are case-sensitive.
    """
    if not names.str.contains(r"^\d+$").any():
        return names
    table = names.to_frame("entrez").join(
        _read_human_genes(), on="entrez", how="left", maintain_order="left"
    )
    return table["symbol"].fill_null(names)


def match_genes(genes: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    """Join genes to a frame by Entrez id where that matches, and otherwise by symbol.

    Args:
        genes: A frame of `GENE_SCHEMA`.
        targets: A frame whose column `key` holds results of `normalize_gene_names`.

    Returns:
        The `row` of each matching gene, with the columns of `targets`.
    """
    keyed_genes = genes.with_columns(key=normalize_gene_names(genes["entrez"]))
    key = pl.when(pl.col("key").is_in(targets["key"].implode())).then("key").otherwise("symbol")
    return keyed_genes.select("row", key=key).join(targets, on="key", maintain_order="left_right")


def pair_features_by_gene(genes: pl.DataFrame, other_genes: pl.DataFrame) -> pl.DataFrame:
    """Find the features of two datasets that measure the same gene.

    Args:
        genes: The first dataset's frame of `GENE_SCHEMA`.
        other_genes: The second dataset's.

    Returns:
        The sorted distinct pairs of feature indices: `row` in the first, and `other` in the second.
    """
    targets = pl.concat(
        other_genes.select(other="row", key=names)
        for names in (normalize_gene_names(other_genes["entrez"]), other_genes["symbol"])
    )
    return match_genes(genes, targets.drop_nulls()).select("row", "other").unique().sort(pl.all())


@cache
def _read_human_genes() -> pl.DataFrame:
    """Read the bundled table of each human `entrez` id and its `symbol`."""
    return pl.read_csv(HUMAN_GENES_FILE.read_bytes(), separator="\t", infer_schema=False)
