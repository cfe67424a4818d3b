"""Reading Parquet, the form in which Hugging Face serves datasets."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path

from pytest_memorybench.core.errors import MissingExtra
from pytest_memorybench.core.provider import require_extra
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.reading import MAX_FILE_CHARS, open_bytes
from pytest_memorybench.support.errors import UsageError


def parquet_is_readable() -> bool:
    return importlib.util.find_spec("pyarrow") is not None


def is_parquet(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(4) == b"PAR1"


def read_rows(path: Path, batch_size: int) -> Iterator[Field]:
    try:
        require_extra(f"Reading {path}", "parquet", "pyarrow")
    except MissingExtra as error:
        raise UsageError(str(error)) from None
    import pyarrow
    import pyarrow.parquet

    root = Field(None, str(path))
    try:
        with open_bytes(path) as file:
            table = pyarrow.parquet.ParquetFile(file)
            if sum(table.metadata.row_group(n).total_byte_size for n in range(table.num_row_groups)) > MAX_FILE_CHARS:
                raise UsageError(f"{path} holds more than {MAX_FILE_CHARS:,} bytes, the limit. Split it.")
            rows = (row for batch in table.iter_batches(batch_size, use_threads=False) for row in batch.to_pylist())
            for position, row in enumerate(rows):
                yield Field(row, position, root)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise UsageError(f"{path} is a damaged Parquet file ({error}). Copy or fetch it again.") from None
