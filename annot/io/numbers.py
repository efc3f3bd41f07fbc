"""Detection of a table's decimal and thousands separators, and parsing of its numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.io.tables import MISSING_VALUE_TOKENS

_MISSING_NUMBER_TOKENS = [*MISSING_VALUE_TOKENS, "-", "--", ".", "?", "none", "-nan"]
_NUMBER_PATTERN = r"^[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?$"
_SPACE_GROUPED_PATTERN = r"^[-+]?\d{1,3}([ '\u2019\u202f\u2009]\d{3})+([.,]\d+)?$"


class AmbiguousNumberError(Exception):
    """A separator could be a decimal or a thousands separator. The argument is an example cell."""


@dataclass(frozen=True)
class NumberFormat:
    """The separators that all numbers of a table use."""

    decimal_separator: str = "."
    thousands_separator: str | None = None

    def parse(self, cells: pl.Series) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Convert the text `cells` to numbers.

        Returns:
            The values, with NaN for a missing value; and whether each cell is invalid, that is,
            neither a missing-value token nor a finite number.
        """
        text = cells if self.decimal_separator == "." else self._normalize_separators(cells)
        values = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
        is_invalid = np.zeros(len(values), np.bool_)
        # Only the cells that the plain cast rejects take the slower path.
        if len(failed_indices := np.flatnonzero(~np.isfinite(values))):
            cleaned = _clean_cells(cells.gather(failed_indices))
            values[failed_indices] = (
                self._normalize_separators(cleaned).cast(pl.Float64, strict=False).to_numpy()
            )
            is_missing = cleaned.str.to_lowercase().is_in(_MISSING_NUMBER_TOKENS).to_numpy()
            is_invalid[failed_indices] = ~is_missing & ~np.isfinite(values[failed_indices])
        return values, is_invalid

    def _normalize_separators(self, cells: pl.Series) -> pl.Series:
        """Remove the thousands separators from `cells`, and make the decimal separator a point."""
        if self.thousands_separator:
            is_grouped = cells.str.contains(
                _build_grouped_pattern(self.thousands_separator, self.decimal_separator)
            )
            ungrouped = cells.str.replace_all(self.thousands_separator, "", literal=True)
            cells = ungrouped.zip_with(is_grouped, cells)
        if self.decimal_separator == ".":
            return cells
        # Swapping the two makes a decimal point invalid in a table of decimal commas.
        return cells.str.replace_many([",", "."], [".", ","])


def detect_number_format(cells: pl.Series, delimiter: str | None) -> NumberFormat:
    """Infer the decimal and thousands separators of a table.

    Args:
        cells: The text cells to examine.
        delimiter: The table's delimiter. A semicolon is evidence of decimal commas.

    Raises:
        AmbiguousNumberError: The cells are consistent with both uses of a separator.
    """
    may_have_commas = delimiter == ";" or cells.str.contains(",", literal=True).any()
    # Without commas, 1.885 can be a grouped integer only beside an integer below 1,000, like 242.
    if not (may_have_commas or cells.str.contains(r"^[1-9]\d{0,2}$").any()):
        return NumberFormat()
    cells = _clean_cells(cells)
    cells = cells.filter(cells.str.contains(_NUMBER_PATTERN))
    comma_cells, point_cells = (
        cells.filter(cells.str.contains(separator, literal=True)) for separator in ",."
    )
    may_group_by_comma = comma_cells.str.contains(_build_grouped_pattern(",", "."))
    may_group_by_point = point_cells.str.contains(_build_grouped_pattern(".", ","))
    if comma_cells.is_empty():
        if len(point_cells) and len(point_cells) < len(cells) and may_group_by_point.all():
            raise AmbiguousNumberError(point_cells[0])
        return NumberFormat()
    if not may_group_by_point.all():
        return NumberFormat(".", "," if may_group_by_comma.all() else None)
    if not may_group_by_comma.all() or (delimiter == ";" and point_cells.is_empty()):
        return NumberFormat(",", "." if len(point_cells) else None)
    if comma_cells.str.contains(r",.*,").any():
        return NumberFormat(".", ",")
    raise AmbiguousNumberError(comma_cells[0])


def _build_grouped_pattern(thousands_separator: str, decimal_separator: str) -> str:
    """Return a regular expression for a number with at least one thousands separator."""
    return rf"^[-+]?[1-9]\d{{0,2}}([{thousands_separator}]\d{{3}})+([{decimal_separator}]\d+)?$"


def _clean_cells(cells: pl.Series) -> pl.Series:
    """Trim `cells`, convert Unicode minus signs, and remove grouping spaces and apostrophes."""
    cells = cells.str.strip_chars().str.replace_all("\u2212", "-", literal=True)
    ungrouped = cells.str.replace_all(r"[\s'\u2019]", "")
    return ungrouped.zip_with(cells.str.contains(_SPACE_GROUPED_PATTERN), cells)
