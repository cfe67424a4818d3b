"""Telling an export's syntax, and reading a table's rows as records."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from pytest_memorybench.datasets.custom.decoding import read_text
from pytest_memorybench.datasets.custom.findings import Findings
from pytest_memorybench.datasets.custom.from_csv import SEPARATORS, Header, rows_in
from pytest_memorybench.datasets.reading import open_bytes, read_records
from pytest_memorybench.store_audit import fields, notes
from pytest_memorybench.store_audit.exported import Export
from pytest_memorybench.store_audit.records import RecordReader
from pytest_memorybench.support.decoding import open_text
from pytest_memorybench.support.errors import UsageError

_TEXTS = {*fields.TEXTS, *fields.OTHER_TEXTS}
_KNOWN = {*_TEXTS, *fields.USERS, *fields.TIMES, *fields.IDS}
_LINES_SEARCHED = 10
# In a table of one column, a comma is part of the text.
_NO_SEPARATOR = "\x1f"
# A column's name has fewer words than this.
_SENTENCE_WORDS = 3
_JSON_START = re.compile(r'[\s\ufeff]*(?:\{\s*["}]|\[\s*["\[\]{])')


def read_export(path: Path, encoding: str | None, has_logs: Callable[[str], bool]) -> Export:
    """`has_logs` says whether a name is that of a user in the logs, which can settle whose a memory is."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Name the store's export, or its folder of notes.")
    if path.is_dir() or path.suffix.lower() in notes.SUFFIXES:
        return notes.read_notes(path, encoding, has_logs)
    reader = RecordReader(path)
    if _is_json(path, encoding):
        for record in read_records(path, encoding, _refuse_line):
            reader.add(record.value)
    else:
        for row in _rows(path, encoding):
            reader.add(row)
    return reader.finish(has_logs)


def _is_json(path: Path, encoding: str | None) -> bool:
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    with open_bytes(path) as file:
        if file.read(4) in (b"PK\x03\x04", b"PAR1", b"SQLi"):
            raise UsageError(f"{path} is an archive, a workbook or a database. Export the memories as JSON or CSV.")
        file.seek(0)
        with open_text(file, path, encoding) as text:
            return bool(_JSON_START.match(text.read(4096)) or suffixes & {".json", ".jsonl", ".ndjson"})


def _refuse_line(fault: str) -> NoReturn:
    # Passing over the line would move every later index.
    raise UsageError(f"{fault}. Correct that line, or export the store again.")


def _rows(path: Path, encoding: str | None) -> Iterator[str | dict[str, str]]:
    """A table's rows or, where it has one column and no header, its texts."""
    findings = Findings(path)
    text = read_text(path, encoding, findings).rstrip()
    header = _header_in(text)
    if header is None and not _holds_sentences(text):
        # The first line is taken for the header, so that the refusal can name its columns.
        header = Header(0, max(SEPARATORS, key=text.partition("\n")[0].count))
    rows = rows_in(text, header or Header(0, _NO_SEPARATOR), findings)
    columns = [cell.strip() for cell in next(rows, (0, []))[1]] if header else []
    named = [name for name in map(fields.plain, columns) if name in _TEXTS or name in fields.USERS]
    if repeated := [name for name in named if named.count(name) > 1]:
        raise findings.fatal("", f"two columns are named {repeated[0]!r}. Rename one of them.")
    is_empty, lines = True, text.split("\n")
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(columns) or 1 :]):
            raise findings.fatal(f"line {line}", "it has more cells than the header. Put quotes around its text.")
        # An empty row is no memory, but "" in a table of one column is one without text.
        if lines[line - 1] == '""' or (any(map(str.strip, cells)) and [cell.strip() for cell in cells] != columns):
            is_empty = False
            yield dict(zip(columns, cells, strict=False)) if header else cells[0]
    if findings.problems:
        raise UsageError(findings.problems[0])
    if is_empty and not _TEXTS.intersection(named):
        raise findings.fatal("", "it is in no known layout. Export JSON, or a table with a column `memory`.")


def _header_in(text: str) -> Header | None:
    """The line that names a column of texts, and the most other known columns. A title may stand above it."""
    found = {}
    for number, line in enumerate(text.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]):
        for separator in (_NO_SEPARATOR, *SEPARATORS):
            cells = [fields.plain(cell[:100]) for cell in line.split(separator)]
            is_split = separator != _NO_SEPARATOR or not any(each in line for each in SEPARATORS)
            if is_split and _TEXTS.intersection(cells):
                found[Header(number, separator)] = len(_KNOWN.intersection(cells))
    return max(found, key=found.__getitem__, default=None)


def _holds_sentences(text: str) -> bool:
    """Whether the first lines are sentences, and neither the names of columns nor rows of several cells."""
    lines = [line for line in text.split("\n", 50)[:50] if line.strip()]
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    is_table = any(all(separator in line for line in unquoted) for separator in SEPARATORS)
    return not is_table and len(lines[0].split()) >= _SENTENCE_WORDS and lines[0].lstrip()[0] not in "{[<#-"
