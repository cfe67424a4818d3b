"""`memorybench leaderboard`: verify a folder's bundles, and rank those that compare."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from pytest_memorybench.bundles.leaderboard.blocks import leaderboard_blocks
from pytest_memorybench.bundles.leaderboard.page import TITLE, as_html
from pytest_memorybench.bundles.leaderboard.ranks import entrants_of
from pytest_memorybench.bundles.verifying import Sources, Verification, verify
from pytest_memorybench.cli.shared import comma_separated
from pytest_memorybench.cli.verify import add_source_flags, sources_from
from pytest_memorybench.reports.layout import as_markdown, as_text
from pytest_memorybench.support.errors import UsageError, unknown_name
from pytest_memorybench.support.files import write_text
from pytest_memorybench.support.text import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder of bundles (*.zip)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where leaderboard.md and .html go (that folder)")
    parser.add_argument("--metric", action="append", metavar="NAME", help="rank by this metric; repeatable")
    add_source_flags(parser)


def run(args: argparse.Namespace) -> int:
    paths = sorted(args.folder.glob("*.zip"), key=lambda path: path.name) if args.folder.is_dir() else []
    if not paths:
        raise UsageError(f"{args.folder} is not a folder with bundles (*.zip). Make them with `memorybench publish`.")
    sources, metrics = sources_from(args), comma_separated(args.metric)
    bundles = [_verified(path, sources, metrics) for path in paths]
    rejected = {
        bundle.path.name: one_line(f"It does not verify. {bundle.differences[0]}", 300)
        for bundle in bundles
        if bundle.count
    }
    by_run: dict[str, Verification] = {}
    for bundle in bundles:
        if bundle.run and not bundle.count:
            first = by_run.setdefault(bundle.checksums["questions.jsonl"] + bundle.run.manifest.run_id, bundle)
            if first is not bundle:
                rejected[bundle.path.name] = f"It is a copy of {first.path.name}."
    entrants = entrants_of(list(by_run.values()))
    known = {metric for entrant in entrants for metric in entrant.overall}
    for metric in sorted(set(metrics) - known) if entrants else ():
        raise unknown_name("metric", metric, known)
    blocks = list(leaderboard_blocks(entrants, rejected, metrics))
    out = args.out or args.folder
    write_text(out / "leaderboard.md", f"# {TITLE}\n\n{as_markdown(blocks)}")
    write_text(out / "leaderboard.html", as_html(blocks))
    for block in (*blocks, f"Written: {out / 'leaderboard.md'} and {out / 'leaderboard.html'}"):
        print(as_text(block))
    return int(any(bundle.count for bundle in bundles))


def _verified(path: Path, sources: Sources, metrics: Sequence[str]) -> Verification:
    """One stray file must not keep the others from being ranked."""
    try:
        return verify(path, sources, metrics)
    except UsageError as error:
        found = Verification(path)
        found.note(str(error).replace(str(path), path.name))
        return found
