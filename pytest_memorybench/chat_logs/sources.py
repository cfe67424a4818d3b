"""The records of log files, one at a time: JSON, JSON Lines, CSV or Parquet."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_memorybench.chat_logs.omissions import Omissions
from pytest_memorybench.datasets.parquet import is_parquet, read_rows
from pytest_memorybench.datasets.reading import MAX_RECORD_CHARS, open_bytes, read_records
from pytest_memorybench.support.decoding import open_text
from pytest_memorybench.support.errors import UsageError

# Requests repeat their prompts and earlier messages, so logs pack far better than other text.
_MAX_UNPACKING = 500
_PARQUET_BATCH = 64
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".parquet"}


def log_files(paths: Sequence[Path]) -> list[Path]:
    """Each file once. A folder stands for the logs in it, at any depth."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = sorted(file for file in path.rglob("*") if _suffix(file) in _SUFFIXES) if path.is_dir() else [path]
        if not (found := [file for file in found if file.is_file()]):
            cause = "holds no JSON, JSON Lines, CSV or Parquet file" if path.is_dir() else "is not a file"
            raise UsageError(f"{path} {cause}. Name the exported logs.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def records_in(path: Path, encoding: str | None, omissions: Omissions) -> Iterator[Any]:
    with open_bytes(path) as file:
        start = file.read(1024)
    if len(start) < 1024 and not start.strip():
        omissions.add("empty files", where=str(path))
    elif start.startswith(b"PK\x03\x04"):
        raise UsageError(f"{path} is a zip archive or a workbook. Unpack it, or export the logs as JSON.")
    elif _suffix(path) == ".csv":
        yield from _csv_rows(path, encoding)
    elif is_parquet(path):
        yield from (row.value for row in read_rows(path, _PARQUET_BATCH))
    else:
        records = read_records(
            path, encoding, lambda fault: omissions.add("damaged lines", where=fault), _MAX_UNPACKING
        )
        yield from (record.value for record in records)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _csv_rows(path: Path, encoding: str | None) -> Iterator[dict[str, str]]:
    csv.field_size_limit(MAX_RECORD_CHARS)
    with open_bytes(path) as file, open_text(file, path, encoding) as text:
        try:
            yield from csv.DictReader(text, strict=True)
        except csv.Error as error:
            raise UsageError(f"{path} is not CSV ({error}). Export the logs again, or as JSON.") from None
