"""`memorybench score`: judge saved answers again, into a new run folder."""

import argparse
import sys
from pathlib import Path

import msgspec

from pytest_memorybench.cli.shared import (
    DATA_FLAGS,
    JUDGE_FLAGS,
    SPENDING_FLAGS,
    add_flags,
    settings_from,
    show_summary,
)
from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.provider import new_run_id
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.models import runtime
from pytest_memorybench.reports.conclusion import conclude
from pytest_memorybench.runs import liveness
from pytest_memorybench.runs.answer_file import read_answers
from pytest_memorybench.runs.folder import MANIFEST, QUESTIONS, RowLog, RunFolder
from pytest_memorybench.runs.manifest import Manifest, new_manifest
from pytest_memorybench.runs.rescoring import Rescoring, from_answers, from_run, judged
from pytest_memorybench.runs.rows import RowEncoder
from pytest_memorybench.runs.saved import SavedRun, open_run, save_run
from pytest_memorybench.runs.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help='a run\'s folder, or JSON Lines of {"id": ..., "answer": ...}')
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the new run's folder")
    parser.add_argument("--dataset", metavar="NAME", help="the dataset of a file of answers (locomo)")
    add_flags(parser, *DATA_FLAGS, *JUDGE_FLAGS, "context-judge", "similarity", *SPENDING_FLAGS)


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    folder = RunFolder(args.out)
    budget = settings.budget()
    with runtime.using(settings.runtime(budget)), liveness.writing_to(folder.path):
        earlier = _saved_run(args.source)
        if earlier and earlier.folder.path.resolve() == folder.path.resolve():
            raise UsageError("--out names the run that is being scored. Name a new folder.")
        rescoring = _rescoring(args, earlier, settings)
        manifest = _manifest(rescoring, earlier, settings)
        folder.claim(manifest)
        log, encode = RowLog(folder), RowEncoder()
        for row in judged(rescoring, settings.concurrency):
            log.append(encode(row))
        for subject in manifest.results:
            subject.spending += [spend for spend in budget.totals() if (spend.dataset, spend.provider) == subject.key]
        saved = save_run(folder, manifest, log.rows, log.full(log.rows), _inherited_problems(earlier))
        return show_summary(conclude(saved, gate=None), folder.path)


def _saved_run(source: Path) -> SavedRun | None:
    if not source.exists():
        raise UsageError(f"{source} does not exist. Name a run's folder, or a file of answers.")
    if source.is_dir():
        return open_run(source)
    inside_run = source.name.removesuffix(".gz") in (QUESTIONS, MANIFEST) and RunFolder(source.parent).holds_run()
    return open_run(source.parent) if inside_run else None


def _rescoring(args: argparse.Namespace, earlier: SavedRun | None, settings: Settings) -> Rescoring:
    if earlier is None:
        answers = read_answers(args.source)
        request = DatasetRequest(args.dataset or "locomo", settings.data, settings.variant, settings.data_option)
        name = args.source.name.removesuffix(".gz").removesuffix(".jsonl").removesuffix(".json")
        return from_answers(answers, args.source, name, open_dataset(request), settings)
    names = {name for subject in earlier.manifest.results for name in (subject.dataset, subject.data.name)}
    asked_for_data = args.memorybench_data or args.memorybench_variant or args.memorybench_data_option
    if asked_for_data or args.dataset not in (None, *names):
        raise UsageError(f"A saved run holds its own questions and answer key ({min(names)}), so name no other data.")
    return from_run(earlier, settings)


def _manifest(rescoring: Rescoring, earlier: SavedRun | None, settings: Settings) -> Manifest:
    manifest = new_manifest(new_run_id(), ["memorybench", *sys.argv[1:]], settings.root, settings.k, rescoring.subjects)
    manifest.notes = rescoring.notes
    if earlier is None:
        return manifest
    # The commit and the workers are those of the run that measured the provider.
    kept = ("git_commit", "git_dirty", "workers", "k", "repeats", "sample", "seed", "shard")
    return msgspec.structs.replace(manifest, **{name: getattr(earlier.manifest, name) for name in kept})


def _inherited_problems(earlier: SavedRun | None) -> dict[tuple[str, str], list[str]]:
    """A run that was incomplete for a reason outside its rows stays so. A judge's error is in a row, and is mended."""
    if earlier is None:
        return {}
    return {
        subject.key: [subject.reason or ""]
        for subject in earlier.manifest.results
        if subject.status == "incomplete" and all(row.status == "ok" for row in earlier.rows_of(subject))
    }
