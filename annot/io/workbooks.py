"""Reading of Excel and OpenDocument workbooks."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import python_calamine as calamine

from annot.errors import InputError, format_names
from annot.io import ods
from annot.io.sheet_paths import split_sheet_path

_ZIP_MAGIC, _COMPOUND_FILE_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_VISIBLE = calamine.SheetVisibleEnum.Visible


def is_workbook(path: Path) -> bool:
    """Return whether `path` starts with the magic number of a workbook."""
    # The suffix is unreliable: many programs save tab-separated text as `.xls`.
    with split_sheet_path(path)[0].open("rb") as file:
        return file.read(len(_ZIP_MAGIC)) in (_ZIP_MAGIC, _COMPOUND_FILE_MAGIC)


def read_sheet_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the 1-based number and the text cells of each row of a sheet.

    Leading empty columns are omitted. The value of a vertically merged cell is repeated in each of
    its rows.

    Args:
        path: The workbook. A `#sheet` suffix is needed if several visible sheets hold a table.

    Raises:
        InputError: The workbook is unreadable or empty, or the sheet is missing or ambiguous.
    """
    file, sheet_name = split_sheet_path(path)
    sheet = _open_sheet(file, sheet_name)
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    for column, first_row, last_row in _get_vertical_merges(file, sheet):
        if first_row >= top and 0 <= column - left < sheet.width:
            for row in rows[first_row - top + 1 : last_row - top + 1]:
                row[column - left] = rows[first_row - top][column - left]
    for row_number, row in enumerate(rows, top + 1):
        yield row_number, list(map(_format_cell, row))


def _get_vertical_merges(
    file: Path, sheet: calamine.CalamineSheet
) -> Iterable[tuple[int, int, int]]:
    """Return the 0-based first column, first row and last row of each merged range."""
    try:
        return [
            (column, first_row, last_row)
            for (first_row, column), (last_row, _) in sheet.merged_cell_ranges
        ]
    except calamine.MergedCellsNotSupported:
        return ods.read_vertical_merges(file, sheet.name)


def _format_cell(cell: object) -> str:
    """Convert `cell` to text, writing an integral float without its decimal point."""
    return repr(cell).removesuffix(".0") if type(cell) is float else str(cell).replace("\xa0", " ")


def _open_sheet(file: Path, sheet_name: str | None) -> calamine.CalamineSheet:
    """Return the sheet `sheet_name` or, by default, the only visible sheet that holds a table."""
    try:
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.read_bytes()))
        if sheet_name is not None and sheet_name not in workbook.sheet_names:
            raise InputError(
                f"{file} has no sheet {sheet_name!r}; it has {format_names(workbook.sheet_names)}"
            )
        visible_names = [
            metadata.name for metadata in workbook.sheets_metadata if metadata.visible == _VISIBLE
        ]
        names = visible_names if sheet_name is None else [sheet_name]
        sheets = [_load_sheet(workbook, name) for name in names]
    except calamine.CalamineError as error:
        raise InputError(
            f"cannot read {file} as a workbook ({error}); if it is a zip archive, unpack it"
        ) from error
    return _select_table_sheet(file, sheets)


def _load_sheet(workbook: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    """Load the sheet `name`, with its merged ranges if calamine supports them for the format."""
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _select_table_sheet(file: Path, sheets: list[calamine.CalamineSheet]) -> calamine.CalamineSheet:
    """Return the only sheet with several rows and columns, else the only non-empty sheet."""
    non_empty_sheets = [sheet for sheet in sheets if sheet.height]
    candidates = [
        sheet for sheet in non_empty_sheets if min(sheet.width, sheet.height) > 1
    ] or non_empty_sheets
    if not candidates:
        raise InputError(f"{file} is empty")
    if len(candidates) > 1:
        names = [sheet.name for sheet in candidates]
        raise InputError(
            f"{file} has the sheets {format_names(names)}; name one, as in '{file}#{names[0]}'"
        )
    return candidates[0]
