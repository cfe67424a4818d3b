"""Telling an export's syntax, and reading a table's rows as records."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from pytest_memorybench.datasets.reading import open_bytes, read_records
from pytest_memorybench.datasets.tables import Headings, Table, is_workbook, plain_heading
from pytest_memorybench.store_audit import fields, notes
from pytest_memorybench.store_audit.exported import Export
from pytest_memorybench.store_audit.records import RecordReader
from pytest_memorybench.support.decoding import open_text
from pytest_memorybench.support.errors import UsageError

_TEXTS = {*fields.TEXTS, *fields.OTHER_TEXTS}
_HEADINGS = Headings(_TEXTS, {*fields.USERS, *fields.TIMES, *fields.IDS}, implied="memory")
_NOTES_SHOWN = 10
_JSON_START = re.compile(r'[\s\ufeff]*(?:\{\s*["}]|\[\s*["\[\]{])')


def read_export(path: Path, encoding: str | None, has_logs: Callable[[str], bool]) -> Export:
    """`has_logs` says whether a name is that of a user in the logs, which can settle whose a memory is."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Name the store's export, or its folder of notes.")
    if path.is_dir() or path.suffix.lower() in notes.SUFFIXES:
        return notes.read_notes(path, encoding, has_logs)
    reader = RecordReader(path)
    if not is_workbook(path) and _is_json(path, encoding):
        for record in read_records(path, encoding, _refuse_line):
            reader.add(record.value)
        return reader.finish(has_logs)
    table = Table(path, encoding, _HEADINGS)
    for row in table:
        reader.add(row.cells)
    export = reader.finish(has_logs)
    if not _TEXTS.intersection(map(plain_heading, table.columns)):
        cause = "is in no known layout" if table.columns else "is empty"
        raise UsageError(f"{path} {cause}. Export JSON, or a table with a column `memory`.")
    export.notes += [f"{place or path.name}: {sentence}" for place, sentence in table.notes[:_NOTES_SHOWN]]
    return export


def _is_json(path: Path, encoding: str | None) -> bool:
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    with open_bytes(path) as file:
        if file.read(4) in (b"PAR1", b"SQLi", b"%PDF"):
            raise UsageError(f"{path} is a database, Parquet or a PDF. Export the memories as JSON or CSV.")
        file.seek(0)
        with open_text(file, path, encoding) as text:
            return bool(_JSON_START.match(text.read(4096)) or suffixes & {".json", ".jsonl", ".ndjson"})


def _refuse_line(fault: str) -> NoReturn:
    # Passing over the line would move every later index.
    raise UsageError(f"{fault}. Correct that line, or export the store again.")
