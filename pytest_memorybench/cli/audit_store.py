"""`memorybench audit-store EXPORT --out DIR`: duplicates, secrets and junk in the export of a store in use."""

import argparse
import gc
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_memorybench.cli import shared
from pytest_memorybench.datasets import custom
from pytest_memorybench.reports.html.stores import store_page
from pytest_memorybench.store_audit import output
from pytest_memorybench.store_audit.auditing import audit_export
from pytest_memorybench.store_audit.reading import read_export
from pytest_memorybench.store_audit.users import Logs
from pytest_memorybench.support.credentials import masked
from pytest_memorybench.support.decoding import encoding_in
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import write_json, write_text
from pytest_memorybench.support.text import inert, one_line
from pytest_memorybench.support.wording import listed

_PAGE, _FINDINGS = "report.html", "audit.json"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "export", type=Path, metavar="EXPORT", help="the memories: JSON, JSON Lines, CSV, or a folder of Markdown notes"
    )
    add("--data", type=Path, metavar="FILE", help="what the users said: a dataset, such as `import` writes")
    add("--out", required=True, type=Path, metavar="DIR", help=f"the folder for {_PAGE} and {_FINDINGS}")
    shared.add_flags(parser, "data-option")


def run(args: argparse.Namespace) -> int:
    # With Python's own threshold, a fifth of a large audit goes to looking for cycles among memories and turns.
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, 100_000), *older)
    try:
        return _run(args)
    finally:
        gc.set_threshold(young, *older)


def _run(args: argparse.Namespace) -> int:
    options, has_data = shared.data_options_from(args, custom.ABOUT.options), args.data is not None
    try:
        _check_out(args.out, args.export, args.data)
        logs = _read_logs(args.data, options) if has_data else Logs([])
        export = read_export(args.export, encoding_in(options), logs.has)
    except UsageError as error:
        # A message may quote the file.
        raise UsageError(inert(masked(str(error)))) from None
    audit = audit_export(export, logs)
    title = f"Audit of {one_line(masked(args.export.resolve().name))}"
    page = store_page(title, audit.stores, output.page_notes(audit, has_data), audit.without_logs)
    write_text(args.out / _PAGE, page)
    write_json(args.out / _FINDINGS, output.as_json(audit))
    for line in (*output.terminal_lines(audit, has_data), f"Wrote {args.out / _PAGE} and {args.out / _FINDINGS}."):
        print(inert(line))
    return 0


def _check_out(out: Path, export: Path, data: Path | None) -> None:
    """Refuse a folder that cannot be written, or in which writing would change the input."""
    folders = [folder for folder in (out.resolve(), *out.resolve().parents) if folder.exists()]
    if not folders[0].is_dir() or not os.access(folders[0], os.W_OK):
        raise UsageError(f"{out} cannot be written, since {folders[0]} is not a writable folder. Change --out.")
    if export.is_dir() and any(map(export.samefile, folders)):
        raise UsageError(f"--out {out} is within the notes, which an audit never changes. Name a folder outside them.")
    for source in (path for path in (export, data) if path and path.exists()):
        if any(target.exists() and target.samefile(source) for target in (out / _PAGE, out / _FINDINGS)):
            raise UsageError(f"The audit would overwrite {source}. Name another folder with --out.")


def _read_logs(path: Path, options: Mapping[str, Any]) -> Logs:
    reading = custom.read_file(path, options, needs_questions=False)
    if reading.problems or not any(history.sessions for history in reading.histories):
        cause = listed(reading.problems, "\n", most=3) or f"{path} holds no turns."
        raise UsageError(f"{cause}\n--data takes a dataset. `memorybench import LOGS --out FILE` makes one of logs.")
    return Logs(reading.histories)
