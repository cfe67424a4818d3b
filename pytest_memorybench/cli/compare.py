"""`memorybench compare`: runs or baselines side by side, paired by question."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_memorybench.cli.shared import add_flags, comma_separated, settings_from
from pytest_memorybench.core.errors import UsageError, unknown_name
from pytest_memorybench.core.files import write_text
from pytest_memorybench.core.text import one_line
from pytest_memorybench.reports.comparison.as_csv import as_csv
from pytest_memorybench.reports.comparison.blocks import full_blocks
from pytest_memorybench.reports.comparison.data import FORMAT, compared, obstacles
from pytest_memorybench.reports.comparison.inputs import Pair, choose_pairs, read_sides
from pytest_memorybench.reports.layout import as_markdown, as_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="RUN", help="run folders or baseline files, each held against the first"
    )
    parser.add_argument("--format", choices=("table", "markdown", "csv", "json"), default="table")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write to this file in place of the terminal")
    parser.add_argument("--metric", action="append", metavar="NAME", help="in place of the gated ones; repeatable")
    parser.add_argument("--force", action="store_true", help="compare even if the data, k, answerer or judge differ")
    add_flags(parser, "noise-threshold")


def run(args: argparse.Namespace) -> int:
    thresholds = settings_from(args).noise_threshold
    if args.out and any(args.out.resolve() == path.resolve() for path in args.inputs):
        raise UsageError(f"--out would replace {args.out}, which is being compared. Name another file.")
    pairs, notes = choose_pairs([read_sides(path) for path in args.inputs])
    metrics = comma_separated(args.metric) or None
    _check(pairs, metrics or (), args.force)
    comparisons = [compared(a, b, thresholds, metrics) for a, b in pairs]
    for (a, b), comparison in zip(pairs, comparisons, strict=True):
        if not comparison["differences"]:
            raise UsageError(f"{a.name} and {b.name} have no question with the same metric, so nothing can be paired.")
    text = _rendered(comparisons, notes, args.format)
    if args.out:
        write_text(args.out, text)
    else:
        sys.stdout.write(text)
    for note in notes if args.format == "csv" else ():
        print(one_line(note), file=sys.stderr)
    return 0


def _check(pairs: Sequence[Pair], metrics: Sequence[str], force: bool) -> None:
    for a, b in pairs:
        if not force and (reasons := obstacles(a, b)):
            raise UsageError(
                one_line(f"{a.name} and {b.name} do not compare. {' '.join(reasons)} To compare anyway, add --force.")
            )
        if metrics:
            known = [{name for question in side.result.questions for name in question.metrics} for side in (a, b)]
            for metric in sorted(set(metrics) - (known[0] & known[1])):
                raise unknown_name("metric for these two results:", metric, known[0] & known[1])


def _rendered(comparisons: Sequence[Mapping[str, Any]], notes: Sequence[str], form: str) -> str:
    if form == "json":
        return json.dumps({"format": FORMAT, "comparisons": comparisons, "notes": notes}, indent=2) + "\n"
    if form == "csv":
        return as_csv(comparisons)
    blocks = [*full_blocks(comparisons), *notes]
    return as_markdown(blocks) if form == "markdown" else "".join(f"{as_text(block)}\n" for block in blocks)
