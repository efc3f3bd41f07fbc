"""Format detection for pathway files, and the readers of SIF, GMT and edge tables."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from annot.errors import InputError, format_names
from annot.io.columns import find_matching_column, normalize_name
from annot.io.rows import read_first_line, read_rows
from annot.io.tables import Table, open_table
from annot.io.text import read_lines
from annot.pathways.kgml import read_kgml

logger = logging.getLogger(__name__)

EDGE_SCHEMA = dict.fromkeys(["source", "target", "relation", "pathway"], pl.String)
MEMBER_SCHEMA = {"pathway": pl.String, "gene": pl.String, "clique": pl.Boolean}

_COMPRESSION_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst")
_KGML_SUFFIXES = (".xml", ".kgml")
# Header patterns are matched against `normalize_name` of each column, in order of preference.
_NODE_HEADER = (
    "(official|preferred)?"
    "(gene|protein|node|interactor|participant|symbol|entrez|name|id|v|x|var|column)+"
)
_ENDPOINT_HEADER_PAIRS = [
    ("source.*symbol", "target.*symbol"),
    (f"(tf|regulatory?|mirna|bait)({_NODE_HEADER})?", f"(target|prey)({_NODE_HEADER})?"),
    (f"(ligand|kinase)({_NODE_HEADER})?", f"(receptor|substrate)({_NODE_HEADER})?"),
    (f"(source|src|from)({_NODE_HEADER})?", f"(target|tgt|dest|dst|to)({_NODE_HEADER})?"),
    (f"{_NODE_HEADER}[1ax]", f"{_NODE_HEADER}[2by]"),
    ("parent|upstream|head|u", "child|downstream|tail|v"),
    ("tf|regulator|mirna", "gene(id|name|symbol)?"),
    # The default column names of pandas.
    ("0", "1"),
]
_OPTIONAL_COLUMN_HEADERS = {
    "relation": ["relation|interaction", "(relation|interaction|edge)?type|subtype|effect|sign"],
    "pathway": ["pathway(name|id)?"],
}
_GENE_SET_HEADER = "(pathway|term|set|geneset|gs)(name|id)?|ind"
_GENE_SET_ID_PATTERN = (
    r"^((path:)?[a-z]{3,4}\d{5}|R-[A-Z]{3}-\d+|WP\d+|GO:\d+|(HALLMARK|KEGG|REACTOME)_.+)$"
)
# No gene has one of these names, so a row that contains one is a header.
_UNAMBIGUOUS_HEADERS = {
    *EDGE_SCHEMA,
    "from",
    "to",
    "gene",
    "protein",
    "symbol",
    "interaction",
    "weight",
    "score",
}
# These are also gene names or ids, so a row of them may be a header or an edge.
_AMBIGUOUS_HEADERS = {"ID1", "ID2", "SRC", "DST", "Id1", "Id2", "Src", "Dst", "0", "1"}


@dataclass(frozen=True)
class PathwayTables:
    """The content of one pathway file.

    Attributes:
        edges: The explicit edges, as a frame of `EDGE_SCHEMA`.
        members: Genes that need not have an edge, as a frame of `MEMBER_SCHEMA`. The members of a
            pathway that are marked `clique` are all adjacent.
        edge_metadata: For an edge table, all its columns, with a row for each of `edges`.
    """

    edges: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=EDGE_SCHEMA))
    members: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=MEMBER_SCHEMA))
    edge_metadata: pl.DataFrame | None = None


def list_kgml_files(directory: Path) -> list[Path]:
    """Return the sorted `.xml` and `.kgml` files in `directory`, or raise `InputError` if none."""
    kgml_files = [
        path
        for path in sorted(directory.iterdir())
        if not path.name.startswith(".") and _get_format_suffix(path) in _KGML_SUFFIXES
    ]
    if not kgml_files:
        raise InputError(f"{directory} has no .xml or .kgml file; list other files individually")
    return kgml_files


def read_pathways(path: Path) -> PathwayTables:
    """Read a pathway file in any supported format.

    Args:
        path: KGML, which is detected by its content; GMT or SIF, by the suffix; or else a table of
            edges or of gene set memberships.

    Returns:
        The file's edges and genes.

    Raises:
        InputError: If the file is malformed, or its columns are ambiguous.
    """
    first_line = read_first_line(path, "#")
    if first_line.lstrip().startswith("<"):
        return _build_tables(*read_kgml(path))
    if first_line and _get_format_suffix(path) == ".gmt":
        return _read_gmt(path)
    if first_line and _get_format_suffix(path) == ".sif" and not _is_non_sif_header(first_line):
        return _read_sif(path)
    return _read_edge_table(path)


def _is_non_sif_header(line: str) -> bool:
    """Return whether `line` is an edge table's header, other than source, relation and target.

    Under such a header the columns may have any order, and extra columns are not more targets.
    """
    cells = _split_sif_line(line, "\t" if "\t" in line else None)
    if not _is_edge_header(cells):
        return False
    columns = _find_edge_columns(cells)
    return len(cells) != 3 or cells[::2] != [columns["source"], columns["target"]]


def _get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix that precedes any compression suffix."""
    is_compressed = path.suffix.lower() in _COMPRESSION_SUFFIXES
    return (path.with_suffix("") if is_compressed else path).suffix.lower()


def _build_tables(edge_rows: list[tuple], member_rows: list[tuple]) -> PathwayTables:
    return PathwayTables(
        pl.DataFrame(edge_rows, EDGE_SCHEMA, orient="row"),
        pl.DataFrame(member_rows, MEMBER_SCHEMA, orient="row"),
    )


def _read_gmt(path: Path) -> PathwayTables:
    """Read each line's gene set as a clique."""
    members, set_names, descriptions = [], set(), set()
    for line_number, line in enumerate(read_lines(path), 1):
        cells = [cell.strip().strip('"') for cell in line.split("\t")]
        if not any(cells) or line.startswith("#"):
            continue
        if len(cells) < 2:
            problem = "a GMT line is a name, a description and genes, separated by tabs"
            raise InputError.from_line(path, line_number, problem)
        name, description, *genes = cells
        unique_name = f"{name} (line {line_number})" if name in set_names else name
        set_names.add(unique_name)
        # Enrichr appends a comma and a weight to each gene.
        members += [(unique_name, gene.partition(",")[0], True) for gene in genes if gene]
        if description not in name:
            descriptions.add(description)
    gene_descriptions = descriptions.intersection(gene for _, gene, _ in members)
    if 4 * len(gene_descriptions) > len(descriptions) > 1:
        raise InputError(
            f"{path}: a GMT line's second cell is a description, but these are genes: "
            f"{format_names(sorted(gene_descriptions))}. Add a column of descriptions, which may "
            "be empty"
        )
    return _build_tables([], members)


def _read_sif(path: Path) -> PathwayTables:
    """Read SIF as Cytoscape does: split at tabs if the file has any, and otherwise at spaces."""
    lines = [(number, line) for number, line in enumerate(read_lines(path), 1) if line.strip()]
    delimiter = "\t" if any("\t" in line.strip() for _, line in lines) else None
    edges: list[tuple] = []
    members: list[tuple] = []
    for line_number, line in lines:
        cells = _split_sif_line(line, delimiter)
        if line.startswith("#") or (not edges and _is_edge_header(cells)):
            continue
        if len(cells) == 2 or (len(cells) == 1 and re.search("[,; ]", cells[0])):
            problem = "a SIF line is a gene, a relation and targets, or a single gene"
            raise InputError.from_line(path, line_number, problem)
        edges += [(cells[0], target, cells[1], None) for target in cells[2:] if target]
        if len(cells) == 1:
            members.append((None, cells[0], False))
    return _build_tables(edges, members)


def _split_sif_line(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip().strip('"') for cell in line.strip().split(delimiter)]


def _find_edge_columns(header: list[str]) -> dict[str, str]:
    """Return the name in `header` for each column of `EDGE_SCHEMA` that it has.

    The endpoints are matched as a pair: beside `gene1` and `gene2`, `source` is a database.
    """
    endpoint_pairs = (
        [find_matching_column(header, [pattern]) for pattern in patterns]
        for patterns in _ENDPOINT_HEADER_PAIRS
    )
    columns = dict(zip(("source", "target"), next(filter(all, endpoint_pairs), []), strict=False))
    for role, patterns in _OPTIONAL_COLUMN_HEADERS.items():
        columns[role] = find_matching_column(header, patterns)
    return {role: name for role, name in columns.items() if name}


def _is_edge_header(cells: list[str]) -> bool:
    """Return whether `cells` name both endpoint columns, and cannot be genes instead."""
    columns = _find_edge_columns(cells)
    return "source" in columns and not set(columns.values()) <= _AMBIGUOUS_HEADERS


def _has_unambiguous_header(table: Table) -> bool:
    return not _UNAMBIGUOUS_HEADERS.isdisjoint(map(normalize_name, table.header))


def _read_edge_table(path: Path) -> PathwayTables:
    """Read a table of edges, or of gene sets and their genes, with or without a header."""
    table = open_table(path, _is_edge_header)
    width = len(table.header)
    if "source" in _find_edge_columns(table.header):
        frame = table.to_frame()
        _check_header_is_not_edge(table, frame)
    elif width == 2 and (set_column := find_matching_column(table.header, [_GENE_SET_HEADER])):
        return _build_gene_sets(table.to_frame(), set_column)
    elif width in (2, 3) and not _has_unambiguous_header(table):
        frame = _read_headerless_edges(table)
        logger.info("%s: interpreted the first row, %s, as data", path, format_names(table.header))
    else:
        raise InputError(
            f"{path} has no columns named source and target; rename them, or add the suffix .gmt "
            "or .sif to a file in that format"
        )
    if frame.width == 2:
        set_columns = [column.name for column in frame if _is_gene_set_column(column)]
        if len(set_columns) == 1:
            return _build_gene_sets(frame, set_columns[0])
    names = _find_edge_columns(frame.columns)
    columns = {role: frame[names[role]] if role in names else None for role in EDGE_SCHEMA}
    return PathwayTables(pl.DataFrame(columns, EDGE_SCHEMA), edge_metadata=frame)


def _check_header_is_not_edge(table: Table, frame: pl.DataFrame) -> None:
    """Reject a header such as `SRC DST` if it contains a number, or a name that recurs below."""
    if _is_edge_header(table.header) or _has_unambiguous_header(table):
        return
    is_repeated_in_rows = any(column.is_in(table.header).any() for column in frame)
    if is_repeated_in_rows or any(re.fullmatch(r"-?[\d.,]+", cell) for cell in table.header):
        raise InputError.from_line(
            table.path,
            table.header_line,
            f"{format_names(table.header)} may be a header or an edge between genes; begin the "
            "file with a header that has source and target",
        )
    logger.info(
        "%s: interpreted %s as the header, not as genes", table.path, format_names(table.header)
    )


def _is_gene_set_column(cells: pl.Series) -> bool:
    """Return whether most distinct cells are pathway ids or have a space, which no gene has."""
    names = cells.drop_nulls().unique()
    is_set_name = names.str.contains(_GENE_SET_ID_PATTERN) | names.str.contains(" ")
    return 2 * is_set_name.sum() > len(names)


def _build_gene_sets(memberships: pl.DataFrame, set_column: str) -> PathwayTables:
    """Convert a column of sets and a column of genes to cliques, without KEGG's organism prefix."""
    genes = memberships.drop(set_column).to_series().str.replace("^[a-z]{3,4}:", "")
    members = memberships.select(pathway=memberships[set_column], gene=genes, clique=True)
    return PathwayTables(members=members.drop_nulls())


def _read_headerless_edges(table: Table) -> pl.DataFrame:
    """Read two or three columns with `table.header` as the first row, and infer their names."""
    rows = (
        (line_number, cells)
        for line_number, cells in read_rows(table.path)[0]
        if line_number >= table.header_line and not cells[0].startswith("#")
    )
    names = ["source", "target", "third"][: len(table.header)]
    frame = replace(table, header=names, rows=rows, first_data_line=table.header_line).to_frame()
    if frame.width == 2 or _is_weight_column(frame["third"]):
        return frame
    if _is_weight_column(frame["target"]):
        return frame.rename({"target": "second", "third": "target"})
    # Unlike a gene, a relation never occurs in the first column.
    overlaps_sources = [frame[name].is_in(frame["source"].implode()).any() for name in names[1:]]
    if overlaps_sources == [False, True]:
        return frame.rename({"target": "relation", "third": "target"})
    if overlaps_sources == [True, False]:
        return frame.rename({"third": "relation"})
    raise InputError(
        f"{table.path}: cannot infer which of its three columns are genes; add a header with "
        "source and target"
    )


def _is_weight_column(cells: pl.Series) -> bool:
    """Return whether a cell is a decimal that cannot be an Entrez id, or all cells are `1.0`."""
    is_decimal = cells.str.contains(r"^-?(\d*[.,]\d+|[\d.,]+[eE]-\d+)$")
    # A spreadsheet writes the id 7157 as `7157.0` or `7,157`.
    may_be_id = cells.str.contains(r"^[1-9]\d*\.0$|^[1-9]\d{0,2}(,\d{3})+$")
    return (is_decimal & ~may_be_id).any() or (cells == "1.0").all(ignore_nulls=False) is True
