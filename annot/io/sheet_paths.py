"""Paths of the form `workbook.xlsx#sheet`, which name one sheet of a workbook."""

from pathlib import Path

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def split_sheet_path(path: Path) -> tuple[Path, str | None]:
    """Return the file and the sheet name, if any, of `path`. An existing path is never split."""
    file_name, _, sheet_name = path.name.rpartition("#")
    if file_name.lower().endswith(_WORKBOOK_SUFFIXES) and not path.exists():
        return path.with_name(file_name), sheet_name
    return path, None
