"""`memorybench verify`: recompute a bundle's scores, and say what had to be taken on trust."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from pytest_memorybench.bundles.verifying import Checked, Sources, Verification, verify
from pytest_memorybench.cli.shared import add_flags
from pytest_memorybench.config import options as flags
from pytest_memorybench.config.settings import resolve
from pytest_memorybench.reports.layout import as_text
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="a file that `memorybench publish` made")
    add_source_flags(parser)


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--download", action="store_true", help="fetch a dataset that is not in the data folder")
    add_flags(parser, "data", "data-option")


def sources_from(args: argparse.Namespace) -> Sources:
    # Without pyproject.toml: a project's own data says nothing about someone else's bundle.
    settings = resolve(flags.given(args), {}, Path.cwd(), Path.cwd())
    if settings.data and not settings.data.exists():
        raise UsageError(f"The data, {settings.data}, does not exist. Check the path.")
    return Sources(settings.data, settings.data_option, args.download)


def run(args: argparse.Namespace) -> int:
    sources = sources_from(args)
    found = verify(args.bundle, sources)
    reasons = [check.without_dataset for check in found.results]
    if (sources.data or sources.options or sources.download) and not found.count and all(reasons):
        raise UsageError(f"{args.bundle} could not be held against the data that was asked for. {reasons[0]}")
    for sentence in _sentences(found):
        print(as_text(sentence))
    return int(found.count > 0)


def _sentences(found: Verification) -> Iterator[str]:
    for check in found.results:
        yield from _extent(check)
    yield from (f"Differs: {difference}" for difference in found.differences)
    if found.count:
        shown = f", of which {len(found.differences)} are shown" if found.count > len(found.differences) else ""
        yield f"FAILED: {found.path} has {count(found.count, 'difference')}{shown}."
    else:
        yield "No bundle can show that the provider returned these results, or what their timings and costs were."
        yield f"Verified: {found.path} matches its checksums, and nothing that was recomputed differs."


def _extent(check: Checked) -> Iterator[str]:
    subject = check.subject
    yield (
        f"{subject.provider} on {subject.dataset} ({subject.status}, {len(subject.questions):,} of "
        f"{count(subject.data.total)}): recomputed {count(check.rows.recomputed, 'value')} of single questions, "
        f"and {count(check.scores, 'score')} with their intervals."
    )
    if check.without_dataset:
        yield f"Not checked against the dataset, so evidence and categories are as stored. {check.without_dataset}"
    else:
        yield "Checked against the dataset: each question's category and evidence, and what each memory covers."
    by_reason: dict[str, list[str]] = {}
    for (reason, metric), values in check.rows.taken.items():
        by_reason.setdefault(reason, []).append(f"{metric} ({values:,})")
    for reason, metrics in by_reason.items():
        yield f"Not recomputed, since {reason}: {', '.join(metrics)}."
