import csv
import io

import openpyxl


def workbook(path, rows=None, edit=None, **sheets):
    """Write an .xlsx file. A cell is a value, or a pair of a value and its number format."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in (sheets or {"Sheet1": rows}).items():
        sheet = book.create_sheet(name)
        for y, row in enumerate(content, 1):
            for x, cell in enumerate(row, 1):
                value, number_format = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(y, x, None if value == "" else value)
                written.number_format = number_format or written.number_format
    if edit:
        edit(book)
    book.save(path)
    return path


def delimited(path, rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    path.write_bytes(text.getvalue().encode())
    return path
