"""Reading of an OpenDocument spreadsheet's merged cells, which calamine does not report."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MULTI_ROW_SPAN = re.compile(rb"number-rows-spanned=.(?!1\D)")


def read_vertical_merges(file: Path, sheet_name: str) -> Iterator[tuple[int, int, int]]:
    """Yield the 0-based column, first row and last row of each cell that spans several rows.

    Args:
        file: The ODS file.
        sheet_name: The sheet to search.
    """
    with ZipFile(file) as archive:
        content = archive.read("content.xml")
    if not _MULTI_ROW_SPAN.search(content):
        return
    is_requested_sheet, row = False, 0
    for event, element in iterparse(io.BytesIO(content), ("start", "end")):
        if (event, element.tag) == ("start", f"{_NAMESPACE}table"):
            is_requested_sheet, row = element.get(f"{_NAMESPACE}name") == sheet_name, 0
        elif (event, element.tag) == ("end", f"{_NAMESPACE}table-row"):
            column = 0
            for cell in element if is_requested_sheet else ():
                if (row_span := int(cell.get(f"{_NAMESPACE}number-rows-spanned", 1))) > 1:
                    yield column, row, row + row_span - 1
                column += int(cell.get(f"{_NAMESPACE}number-columns-repeated", 1))
            row += int(element.get(f"{_NAMESPACE}number-rows-repeated", 1))
            element.clear()
