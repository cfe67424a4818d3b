"""`memorybench score`: judge a run's answers again, or other harnesses' results, into a new run folder."""

import argparse
from pathlib import Path

import msgspec

from pytest_memorybench.cli.shared import add_flags, owner_of, show_ending
from pytest_memorybench.config.options import ANSWERS, DATA, SPENDING, command_options
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.datasets.answer_files import read_answers
from pytest_memorybench.datasets.answer_files.matching import Questions
from pytest_memorybench.datasets.answer_files.memorycode import holds_outputs, read_outputs
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.engine.published import Agreement, from_files
from pytest_memorybench.engine.rescoring import Rescoring, from_run, judged
from pytest_memorybench.hosting import liveness
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.owner import Owner
from pytest_memorybench.storage.folder import DISAGREEMENTS, RowLog, RunFolder, run_folder_at
from pytest_memorybench.storage.manifest import Manifest, new_manifest
from pytest_memorybench.storage.rows import RowEncoder
from pytest_memorybench.storage.saved import SavedRun, open_run, save_run
from pytest_memorybench.support.encoding import encode
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import replacing
from pytest_memorybench.support.secrets import redact_data


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, nargs="+", help="a run's folder, or other harnesses' results files")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the new run's folder")
    parser.add_argument("--dataset", metavar="NAME", help="the dataset of the results files (locomo)")
    for name, what in (("reply", "the system's reply"), ("verdict", "its authors' verdict, or none")):
        told = f"the field that holds {what}, where that is unclear; repeat it to name one for each file"
        parser.add_argument(f"--{name}-field", action="append", metavar="NAME", help=told)
    add_flags(parser, *command_options(DATA, ANSWERS, SPENDING, but=["answerer", "context"]))


def run(args: argparse.Namespace) -> int:
    folder = RunFolder(args.out)
    with owner_of(args) as owner, liveness.writing_to(folder.path):
        settings, models = owner.settings, owner.runtime
        earlier = next(filter(None, [_saved_run(source, args.dataset) for source in args.source]), None)
        if earlier and len(args.source) > 1:
            raise UsageError("A run's folder is scored alone. To set it beside others, use `memorybench compare`.")
        if earlier and earlier.folder.path.resolve() == folder.path.resolve():
            raise UsageError("--out names the run that is being scored. Name a new folder.")
        rescoring = _rescoring(args, earlier, settings, models)
        manifest = _manifest(rescoring, earlier, owner)
        folder.claim(manifest)
        log, encode_row, agreement = RowLog(folder), RowEncoder(), Agreement()
        for row in judged(rescoring, settings.concurrency):
            log.append(encode_row(row))
            agreement.add(row)
        manifest.notes += [*agreement.sentences(), *(f"Warning: {warning}" for warning in models.warnings)]
        _write_disagreements(folder.path / DISAGREEMENTS, agreement)
        for record in manifest.results:
            record.spending += [
                spend for spend in owner.budget.totals() if (spend.dataset, spend.provider) == record.key
            ]
        saved = save_run(folder, manifest, log.rows, log.full(log.rows), _inherited_problems(earlier))
        return show_ending(owner, owner.end(saved, gated=False), folder.path)


def _saved_run(source: Path, dataset: str | None) -> SavedRun | None:
    if not source.exists():
        raise UsageError(f"{source} does not exist. Name a run's folder, or a file of answers.")
    if dataset == "memorycode" and not RunFolder(source).holds_run() and source.is_dir():
        return None
    return open_run(folder) if (folder := run_folder_at(source)) else None


def _rescoring(args: argparse.Namespace, earlier: SavedRun | None, settings: Settings, runtime: Runtime) -> Rescoring:
    if earlier is None:
        request = DatasetRequest(args.dataset or "locomo", settings.data, settings.variant, settings.data_option)
        questions = Questions(open_dataset(request))
        named = (_for_each_file(args, name) for name in ("reply", "verdict"))
        files = []
        for path, reply, verdict in zip(args.source, *named, strict=True):
            if reply is None and holds_outputs(path, questions):
                files += read_outputs(path, questions, request.encoding)
            else:
                files.append(read_answers(path, questions, reply, verdict, request.encoding))
        return from_files(files, questions.dataset, settings, runtime)
    names = {name for record in earlier.manifest.results for name in (record.dataset, record.data.name)}
    # `encoding` may be meant for the prompts.
    options = args.memorybench_data_option and settings.data_option.keys() - {"encoding"}
    asked_for_data = args.memorybench_data or args.memorybench_variant or options
    if asked_for_data or args.dataset not in (None, *names):
        raise UsageError(f"A saved run holds its own questions and answer key ({min(names)}), so name no other data.")
    return from_run(earlier, settings, runtime)


def _for_each_file(args: argparse.Namespace, name: str) -> list[str | None]:
    fields: list[str | None] = getattr(args, f"{name}_field") or [None]
    if len(fields) not in (1, len(args.source)):
        raise UsageError(f"Give --{name}-field once for all the files, or once for each, in their order.")
    return fields * len(args.source) if len(fields) == 1 else fields


def _write_disagreements(path: Path, agreement: Agreement) -> None:
    if agreement.disagreements:
        with replacing(path) as scratch:
            scratch.write_bytes(b"".join(encode(each) + b"\n" for each in redact_data(agreement.disagreements)))


def _manifest(rescoring: Rescoring, earlier: SavedRun | None, owner: Owner) -> Manifest:
    manifest = new_manifest(owner.run_id, owner.request, owner.settings, rescoring.records)
    manifest.notes = rescoring.notes
    if earlier is None:
        # A file may hold more memories than the usual k.
        return msgspec.structs.replace(manifest, k=rescoring.records[0].k)
    # The commit and the workers are those of the run that measured the provider.
    kept = ("git_commit", "git_dirty", "code", "edited", "workers", "k", "repeats", "sample", "seed", "shard")
    return msgspec.structs.replace(manifest, **{name: getattr(earlier.manifest, name) for name in kept})


def _inherited_problems(earlier: SavedRun | None) -> dict[tuple[str, str], list[str]]:
    """A run that was incomplete for a reason outside its rows stays so. A judge's error is in a row, and is mended."""
    if earlier is None:
        return {}
    return {
        record.key: [record.reason or ""]
        for record in earlier.manifest.results
        if record.status == "incomplete" and all(row.status == "ok" for row in earlier.rows_of(record))
    }
