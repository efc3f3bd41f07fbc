"""Writing of query results as an aligned table, CSV, TSV, JSON or Parquet."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from annot.io.output_files import has_gzip_suffix, is_special_file, open_output, replace_atomically

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyRelation

# The options of DuckDB's COPY statement, which writes every format except `table`.
_COPY_OPTIONS = {
    "csv": "FORMAT csv, HEADER",
    "tsv": "FORMAT csv, HEADER, DELIMITER '\t'",
    "json": "FORMAT json, ARRAY",
    "parquet": "FORMAT parquet, COMPRESSION zstd",
}
RESULT_FORMATS = ("table", *_COPY_OPTIONS)

# A spreadsheet evaluates text with this prefix, unless it is a lone sign, dashes or a number.
_FORMULA_PREFIX_PATTERN = r"\s*[-+=@]"
_NON_FORMULA_PATTERN = r"\s*([=@]|[-+]+|[-+]\d*[.,]?\d+([eE][-+]?\d+)?)\s*"
_ESCAPE_FORMULA_SQL = (
    f"CASE WHEN NOT regexp_matches({{0}}, '^{_FORMULA_PREFIX_PATTERN}') THEN {{0}} "
    f"WHEN regexp_full_match({{0}}, '{_NON_FORMULA_PATTERN}') THEN {{0}} ELSE '''' || {{0}} END"
)
# JSON has no NaN or infinity, so they become null.
_FINITE_OR_NULL_SQL = "if(isfinite({0}), {0}, NULL)"
# In the JSON text of a nested value, chr(1) is appended to each string and replaces each non-finite
# number. It is then removed after strings, and replaced by null elsewhere.
_NESTED_FINITE_OR_NULL_SQL = (
    r"""replace(replace(regexp_replace(to_json({0}), '("(?:[^"\\]|\\.)*")|NaN|-?Infinity', """
    r"""'\1' || chr(1), 'g'), '"' || chr(1), '"'), chr(1), 'null')::JSON"""
)
_JSON_SQL_BY_TYPE = dict.fromkeys(["double", "float"], _FINITE_OR_NULL_SQL) | dict.fromkeys(
    ["list", "array", "struct", "map"], _NESTED_FINITE_OR_NULL_SQL
)
_WIDTH_SAMPLE_ROWS = 1000
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d+)?")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def format_table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Yield `header` and `rows` as aligned lines, with numeric columns right-aligned.

    The first 1,000 rows determine the column widths. No row or value is truncated.
    """
    all_rows = chain([header], rows)
    sample = [list(map(_format_value, row)) for row in islice(all_rows, _WIDTH_SAMPLE_ROWS + 1)]
    column_formats = []
    for column in zip(*sample, strict=True):
        is_numeric = all(_NUMBER.fullmatch(cell) for cell in column[1:] if cell)
        column_formats.append(f"%{'' if is_numeric else '-'}{max(map(len, column)) or ''}s")
    row_format = "  ".join(column_formats)
    for row in chain(sample, all_rows):
        yield (row_format % tuple(map(_format_value, row))).rstrip() + "\n"


def format_frame(frame: "pl.DataFrame") -> Iterator[str]:
    """Yield the lines of `frame` as an aligned table."""
    return format_table_lines(frame.columns, frame.iter_rows())


def write_result(result: "DuckDBPyRelation", format: str, output: Path | BinaryIO) -> None:
    """Execute a query and write its rows.

    Args:
        result: The query.
        format: One of `RESULT_FORMATS`.
        output: A binary stream, or a path as for `open_output`. A file is replaced only after the
            entire result has been written.
    """
    if not isinstance(output, Path):
        _write_to_stream(result, format, output)
    elif format == "table" or is_special_file(output) or has_gzip_suffix(output):
        with open_output(output) as file:
            _write_to_stream(result, format, file)
    else:
        # DuckDB writes the file directly, which avoids an intermediate copy.
        with replace_atomically(output) as temporary_file:
            _copy_to_file(result, format, temporary_file)


def project_columns_by_type(
    result: "DuckDBPyRelation", sql_by_type: Mapping[str, str], rename: Callable[[str], str] = str
) -> "DuckDBPyRelation":
    """Apply an SQL expression to each column of certain types.

    Args:
        result: The query.
        sql_by_type: An SQL template per DuckDB type ID, in which `{0}` is the column. Columns of
            other types are unchanged.
        rename: Maps each column's name to its new name.
    """
    columns = []
    for column_number, (name, column_type) in enumerate(
        zip(result.columns, result.types, strict=True), 1
    ):
        escaped_name = rename(name).replace('"', '""')
        expression = sql_by_type.get(column_type.id, "{0}").format(f"#{column_number}")
        columns.append(f'{expression} AS "{escaped_name}"')
    return result.project(", ".join(columns))


def _write_to_stream(result: "DuckDBPyRelation", format: str, stream: BinaryIO) -> None:
    """Write `result` to `stream`. In the `table` format, an EXPLAIN plan is written verbatim."""
    if format == "table" and result.columns == ["explain_key", "explain_value"]:
        stream.writelines(plan.encode() for _, plan in result.fetchall())
        return
    if format == "table":
        text_result = result.project(
            ", ".join(f"#{index + 1}::VARCHAR" for index in range(len(result.columns)))
        )
        lines = format_table_lines(result.columns, text_result.iter_rows())
        stream.writelines(line.encode() for line in lines)
        return
    with tempfile.TemporaryDirectory(prefix="annot-") as directory:
        _copy_to_file(result, format, temporary_file := Path(directory, "result"))
        with temporary_file.open("rb") as file:
            shutil.copyfileobj(file, stream)


def _escape_formula(name: str) -> str:
    """Escape a column name as `_ESCAPE_FORMULA_SQL` does values, which PIVOT turns into names."""
    if re.match(_FORMULA_PREFIX_PATTERN, name) and not re.fullmatch(_NON_FORMULA_PATTERN, name):
        return f"'{name}"
    return name


def _copy_to_file(result: "DuckDBPyRelation", format: str, file: Path) -> None:
    """Write `result` to `file` with DuckDB's COPY statement."""
    if format in ("csv", "tsv"):
        result = project_columns_by_type(result, {"varchar": _ESCAPE_FORMULA_SQL}, _escape_formula)
    if format == "json":
        result = project_columns_by_type(result, _JSON_SQL_BY_TYPE)
    escaped_path = str(file).replace("'", "''")
    result.query("_result", f"COPY _result TO '{escaped_path}' ({_COPY_OPTIONS[format]})")


def _format_value(value: object) -> str:
    """Convert `value` to printable text, with null as empty and control characters escaped."""
    if type(value) is str and value.isprintable():
        return value
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)
