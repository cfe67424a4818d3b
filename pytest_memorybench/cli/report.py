"""`memorybench report`: draw runs as one HTML page."""

import argparse
from pathlib import Path

from pytest_memorybench.reports.html.columns import open_boards
from pytest_memorybench.reports.html.page import render, verdict_lines
from pytest_memorybench.storage.resume import folder_handed_over
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import write_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        type=Path,
        metavar="RUN",
        help='a run\'s folder; of one provider\'s runs, the first is "before" and the last is "after"',
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the page to write, such as report.html"
    )


def run(args: argparse.Namespace) -> int:
    """The exit code says whether the page was written, whatever the verdict on it."""
    out: Path = args.out
    if out.is_dir():
        raise UsageError(f"--out names the folder {out}. Name a file, such as {out / 'report.html'}.")
    if out.suffix.lower() not in (".html", ".htm"):
        # Which also keeps a slip from overwriting a run's files or a baseline.
        raise UsageError(f"--out must end in .html, for a browser to open it. Name a file such as {out.stem}.html.")
    boards = open_boards([folder_handed_over(path).path for path in args.runs])
    page = render(boards)
    try:
        write_text(out, page)
    except OSError as error:
        raise UsageError(f"Cannot write {out} ({error.strerror}). Name another file with --out.") from None
    print(*verdict_lines(boards), f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB).", sep="\n")
    return 0
