"""`memorybench compare`: runs or baselines side by side, paired by question."""

import argparse
import json
import sys
from pathlib import Path

import msgspec

from pytest_memorybench.cli.shared import add_flags, comma_separated, settings_from
from pytest_memorybench.gate.pairing import Comparisons, compare_paths
from pytest_memorybench.reports.comparison.as_csv import as_csv
from pytest_memorybench.reports.comparison.blocks import full_blocks
from pytest_memorybench.reports.layout import as_markdown, as_text
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import write_text
from pytest_memorybench.support.text import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="RUN", help="run folders or baseline files, each held against the first"
    )
    parser.add_argument("--format", choices=("table", "markdown", "csv", "json"), default="table")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write to this file in place of the terminal")
    parser.add_argument("--metric", action="append", metavar="NAME", help="in place of the gated ones; repeatable")
    parser.add_argument(
        "--within",
        action="append",
        metavar="LIMIT",
        help="rank those that keep a limit such as 'search_p95<=0.05'; repeatable",
    )
    parser.add_argument("--force", action="store_true", help="compare even if the data, k, answerer or judge differ")
    add_flags(parser, "noise-threshold")


def run(args: argparse.Namespace) -> int:
    thresholds = settings_from(args).noise_threshold
    if args.out and any(args.out.resolve() == path.resolve() for path in args.inputs):
        raise UsageError(f"--out would replace {args.out}, which is being compared. Name another file.")
    found = compare_paths(args.inputs, comma_separated(args.metric), args.within or (), thresholds, args.force)
    text = _rendered(found, args.format)
    if args.out:
        write_text(args.out, text)
    else:
        sys.stdout.write(text)
    for note in found.notes if args.format == "csv" else ():
        print(one_line(note), file=sys.stderr)
    return 0


def _rendered(found: Comparisons, form: str) -> str:
    if form == "json":
        return json.dumps(msgspec.to_builtins(found), indent=2) + "\n"
    if form == "csv":
        return as_csv(found)
    blocks = full_blocks(found)
    return as_markdown(blocks) if form == "markdown" else "".join(f"{as_text(block)}\n" for block in blocks)
