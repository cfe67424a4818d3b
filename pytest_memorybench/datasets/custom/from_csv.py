"""Tables as spreadsheets save them: any usual separator, a title above the header, empty rows and columns."""

import contextlib
import csv
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_memorybench.datasets.custom.findings import Findings, quoted
from pytest_memorybench.datasets.custom.records import FIELDS, KeyValues, field_of

SEPARATORS = ",;\t|"
_NOTHING = ("", "-", "na", "n/a", "nan", "null", "\\n")
_FORMULA_ERRORS = ("#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!")
_LINES_SEARCHED, _LONGEST_HEADER = 50, 5000


class Header(NamedTuple):
    # From 0.
    line: int
    separator: str


def find_header(text: str) -> Header | None:
    for number, line in enumerate(text.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]):
        for separator in SEPARATORS:
            if len(line) <= _LONGEST_HEADER and len(_fields(line.split(separator))) >= 2:
                return Header(number, separator)
    return None


def parse_csv(text: str, header: Header, findings: Findings) -> list[KeyValues]:
    """The rows. A later header starts another table, so the questions may have their own, below the turns."""
    rows, columns, width = [], list[str](), 0
    for line, cells in rows_in(text, header, findings):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if not columns or _is_header(filled):
            columns = [cell.strip() for cell in cells]
            width = max((number for number, name in enumerate(columns, 1) if name), default=0)
        elif beyond := [cell for cell in cells[width:] if cell.strip()]:
            fix = f"Put quotes around a cell that holds {header.separator!r}."
            findings.problem(f"line {line}", f"{quoted(beyond[0])} is beyond the last named column. {fix}")
        elif len(filled) == 1 and cells[0].strip() and field_of(columns[0]) not in ("text", "question"):
            findings.note(f"line {line}", f"{quoted(filled[0])} stands alone in its row, and was ignored.")
        elif filled:
            rows.append(_row([pair for pair in zip(columns, cells, strict=False) if pair[0]], line, findings))
    return rows


def _row(cells: Sequence[tuple[str, str]], line: int, findings: Findings) -> KeyValues:
    """A row's named cells. NA and its like count as empty, except as a turn's text, a speaker or an answer."""
    asks = any(field_of(name) == "question" and cell.strip().lower() not in _NOTHING for name, cell in cells)
    literal = "answer" if asks else "text"
    for name, cell in cells:
        if cell.strip() in _FORMULA_ERRORS and field_of(name) in FIELDS:
            fix = "Correct the formula, or format the cell as text."
            findings.problem(f"line {line}", f"{quoted(name)} holds the spreadsheet error {cell.strip()}. {fix}")
    blank = [cell.strip().lower() in _NOTHING and field_of(name) not in (literal, "speaker") for name, cell in cells]
    return KeyValues([(name, None if empty else cell) for (name, cell), empty in zip(cells, blank, strict=True)], line)


def rows_in(text: str, header: Header, findings: Findings) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells, from the header on."""
    body = io.StringIO(text.split("\n", header.line)[-1])
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    with _cells_up_to(len(text)):
        while True:
            line = header.line + reader.line_num + 1
            try:
                yield line, next(reader)
            except StopIteration:
                return
            except csv.Error:
                fix = 'A cell that starts with a quote must end with one, and a quote inside it is written "".'
                findings.problem(f"line {line}", f"the quotes in this row do not pair up. {fix}")


@contextlib.contextmanager
def _cells_up_to(length: int) -> Iterator[None]:
    usual = csv.field_size_limit(max(length, csv.field_size_limit()))
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _fields(cells: Sequence[str]) -> set[str]:
    """The known fields that these cells name."""
    return {field for field in map(field_of, cells) if field in FIELDS}


def _is_header(cells: Sequence[str]) -> bool:
    """Whether a later row is a header. The test is strict, since a turn's cell may be a word such as "question"."""
    if any(len(cell) > 40 for cell in cells):
        return False
    fields = _fields(cells)
    return ({"question", "answer"} <= fields or ("text" in fields and bool(fields & {"speaker", "role"}))) and (
        2 * len(fields) > len(cells)
    )
