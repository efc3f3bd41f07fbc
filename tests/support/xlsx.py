"""Excel workbooks built in memory."""

import io

import xlsxwriter


def make_xlsx_bytes(rows, *merged_ranges):
    """Return a one-sheet workbook of `rows`, with each `(range, value)` of `merged_ranges`.

    Empty cells are not written, and numeric strings become numbers.
    """
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"strings_to_numbers": True}) as workbook:
        sheet = workbook.add_worksheet()
        for cell_range, value in merged_ranges:
            sheet.merge_range(cell_range, value)
        for row_index, row in enumerate(rows):
            for column_index, cell in enumerate(row):
                if cell:
                    sheet.write(row_index, column_index, cell)
    return buffer.getvalue()
