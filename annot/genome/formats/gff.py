"""A parser of GFF3, GTF and GFF2. The attribute syntax is detected for each row."""

from collections.abc import Callable
from urllib.parse import unquote

import polars as pl

from annot.errors import InputError
from annot.genome.formats.attributes import add_hierarchy_columns, has_attribute
from annot.genome.formats.batches import AnnotationBatch
from annot.io.text import MAX_LINE_BYTES, TextBlock

MAX_POSITION = 10**11

_FIXED_COLUMNS = ["contig", "source", "type", "start_pos", "end_pos", "score", "strand", "phase"]
_SCHEMA = dict.fromkeys([*_FIXED_COLUMNS, "attributes", "column_10", "column_11"], pl.String)
# A spreadsheet may quote a comment.
_COMMENT_PATTERN = r'^\s*("?#|track\s|browser\s)'
_STRANDS = {"+": "+", "-": "-", ".": ".", "?": ".", "*": ".", "1": "+", "-1": "-"}
# pandas writes an integer column that has missing values as floats.
_PHASES = {f"{phase}{suffix}": phase for phase in "012" for suffix in ("", ".0")} | dict.fromkeys(
    [".", "", "NA"]
)


def parse_gff(block: TextBlock) -> AnnotationBatch:
    """Parse the features and the `##sequence-region` directives in `block`.

    Raises:
        InputError: A line is malformed or too long.
    """
    if block.text and not block.text.endswith(b"\n"):
        raise block.create_error(
            len(block.text), f"the line is over {MAX_LINE_BYTES >> 20} MB long"
        )
    lines = pl.read_csv(
        block.text,
        has_header=False,
        separator="\t",
        quote_char=None,
        schema=_SCHEMA,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )
    lines = lines.rechunk().with_columns(line=pl.int_range(pl.len()) + block.first_line)
    is_comment = lines["contig"].str.contains(_COMMENT_PATTERN).fill_null(False)
    rows = add_hierarchy_columns(_ColumnParser(lines.filter(~is_comment), block).parse_columns())
    # GFF3 marks a circular contig on its landmark feature, which starts at position 1.
    landmarks = rows.filter(pl.col("start_pos") == 1)
    circular_contigs = landmarks.filter(has_attribute("(?i:Is_circular)", "(?i:true)"))["contig"]
    return AnnotationBatch(
        rows, _parse_sequence_regions(lines.filter(is_comment)), frozenset(circular_contigs)
    )


class _ColumnParser:
    """Validates and converts the text columns of feature rows, with fast paths for clean input."""

    def __init__(self, rows: pl.DataFrame, block: TextBlock) -> None:
        self._path = block.path
        if rows["contig"].str.starts_with('"').any():
            rows = rows.with_columns(_strip_cell_quotes(rows[column]) for column in _FIXED_COLUMNS)
        self._rows = rows
        if any(rows[column].has_nulls() for column in _FIXED_COLUMNS):
            self._drop_blank_and_reject_short_rows()

    def parse_columns(self) -> pl.DataFrame:
        """Return each row's line number and its nine columns, with their stored types."""
        columns = {
            "line": self._rows["line"],
            "contig": self._map_values("contig", _parse_contig_name, "the contig has no name"),
            "source": self._map_values("source", lambda text: None if text in ("", ".") else text),
            "type": self._map_values("type", str),
            "start_pos": self._parse_positions("start_pos"),
            "end_pos": self._parse_positions("end_pos"),
            "score": self._parse_scores(),
            "strand": self._map_values(
                "strand", _STRANDS.__getitem__, "strand must be +, -, . or ?, not {strand!r}"
            ),
            "phase": self._map_values(
                "phase", _PHASES.__getitem__, "phase must be 0, 1, 2 or ., not {phase!r}"
            ).cast(pl.Int32),
            "attributes": self._parse_attributes(),
        }
        return pl.DataFrame(columns)

    def _drop_blank_and_reject_short_rows(self) -> None:
        text = pl.concat_str(_FIXED_COLUMNS, separator=" ", ignore_nulls=True).str.strip_chars()
        self._rows = self._rows.with_columns(text=text).filter(pl.col("text") != "")
        required = pl.col("contig", "type", "start_pos", "end_pos", "strand")
        is_truncated = pl.col("phase").is_null() & pl.col("attributes").is_null()
        self._reject_rows(
            self._rows.select(pl.any_horizontal(required.is_null()) | is_truncated).to_series(),
            "expected the nine tab-separated columns of GFF3 or GTF, not {text!r}; "
            "use tabs between columns, or give a FASTA, GFF3, GTF or GenBank file",
        )

    def _map_values(
        self, column: str, convert: Callable[[str], str | None], message_template: str = ""
    ) -> pl.Series:
        """Call `convert` once per distinct value of `column`; its `KeyError` rejects the row."""
        values, replacements = self._rows[column], {}
        for text in values.unique(maintain_order=True).drop_nulls():
            try:
                converted = convert(text.strip())
            except KeyError:
                self._reject_rows(values == text, message_template)
            if converted != text:
                replacements[text] = converted
        return values.replace(replacements) if replacements else values

    def _parse_positions(self, column: str) -> pl.Series:
        positions = self._rows[column].cast(pl.Int64, strict=False)
        if positions.has_nulls():
            # Accept R's exact 1e+05, but not a spreadsheet's 1.23E+07, which has lost digits.
            text = self._rows[column].str.strip_chars()
            exact_text = text.str.extract(r"(?-u)^(\d+(\.0+)?|\d(\.\d+)?e\+\d\d)$")
            positions = exact_text.cast(pl.Float64).cast(pl.Int64, strict=False)
        self._reject_rows(
            ~positions.is_between(1, MAX_POSITION).fill_null(False),
            f"start and end must be integers from 1 to {MAX_POSITION:,}, "
            "not {start_pos!r} and {end_pos!r}",
        )
        return positions

    def _parse_scores(self) -> pl.Series:
        text = self._rows["score"]
        if (text == ".").all():
            return text.clear(len(text)).cast(pl.Float64)
        text = text.str.strip_chars()
        scores = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        self._reject_rows(
            scores.is_null() & ~text.is_in([".", "", "NA"]),
            "score must be a number or ., not {score!r}",
        )
        return scores

    def _parse_attributes(self) -> pl.Series:
        """Return column 9, with column 10 appended as an attribute unless it is a comment."""
        text = _strip_cell_quotes(self._rows["attributes"].fill_null(""))
        if not (self._rows["column_10"].count() or self._rows["column_11"].count()):
            return text
        column_10, column_11 = (
            self._rows[name].fill_null("") for name in ("column_10", "column_11")
        )
        self._reject_rows(
            column_11.str.contains(r"\S") & ~column_10.str.contains(r"^\s*#"),
            "more than nine columns; remove the others, or write a tab within a value as %09",
        )
        return text.zip_with(column_10.str.contains(r"^\s*(#|$)"), text + ";" + column_10)

    def _reject_rows(self, is_invalid: pl.Series, message_template: str) -> None:
        """Raise `InputError` for the first invalid row, formatting the message with its columns."""
        if is_invalid.any():
            row = self._rows.row(is_invalid.arg_true()[0], named=True)
            values = {column: str(value)[:60] for column, value in row.items()}
            raise InputError.from_line(self._path, row["line"], message_template.format(**values))


def _parse_contig_name(text: str) -> str:
    """Percent-decode `text`, or raise `KeyError` if it is empty."""
    if not text:
        raise KeyError(text)
    return unquote(text)


def _strip_cell_quotes(column: pl.Series) -> pl.Series:
    """Remove the quotes and the quote escapes that a spreadsheet or R adds to a cell."""
    is_quoted = column.str.starts_with('"')
    if not is_quoted.any():
        return column
    unquoted = column.str.strip_prefix('"').str.strip_suffix('"').str.replace_all(r'["\\]"', '"')
    return unquoted.zip_with(is_quoted.fill_null(False), column)


def _parse_sequence_regions(comments: pl.DataFrame) -> dict[str, int]:
    """Return the contig lengths from the `##sequence-region` directives that start at 1."""
    lengths = {}
    for fields in comments.filter(pl.col("contig").str.starts_with("##seq")).iter_rows():
        match " ".join(filter(None, fields[:4])).split():
            case ["##sequence-region", contig, "1", end] if end.isdecimal() and len(end) < 12:
                lengths[unquote(contig)] = int(end)
    return lengths
