import argparse
import io
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from pytest_memorybench.cli.ci import github
from pytest_memorybench.cli.ci.job import CodeChange, GateJob
from pytest_memorybench.reports.layout import Heading, as_markdown
from pytest_memorybench.support.errors import MemorybenchError, UsageError
from pytest_memorybench.support.files import write_text
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.text import one_line

PAGE = "summary.md"


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    args = _parser().parse_args(argv)
    try:
        return int(args.run(args))
    except (MemorybenchError, OSError) as error:
        print(f"memorybench: {one_line(redact(str(error)))}", file=sys.stderr)
        return 4 if isinstance(error, UsageError) else 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m pytest_memorybench.cli.ci", description="The gate as a CI job.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    gate = commands.add_parser("gate", help="run the suites, and check that nothing escaped the gate")
    gate.set_defaults(run=_gate)
    gate.add_argument("--out", type=Path, required=True, help="a new folder for the run, summary.md and report.html")
    gate.add_argument("--suites", type=shlex.split, required=True, help="the suites, separated by spaces")
    gate.add_argument("--args", type=shlex.split, default=[], help="more arguments for pytest, or for merge")
    gate.add_argument("--snapshot-dir", type=Path, default=Path("snapshots"), help="where baselines live (snapshots)")
    gate.add_argument("--baselines", type=shlex.split, default=["*/*.json"], help="those that must be gated (all)")
    gate.add_argument("--shards", default="", help="merge the run folders in this folder, in place of running pytest")
    gate.add_argument("--before", type=Path, help="the base's run, if there is one, for the report")
    gate.add_argument("--accept-label", default="accept-memory-drop", help="the label that accepts a drop")
    gate.add_argument("--baseline-ref", default="", help="the commit that the change is to be merged into")
    gate.add_argument("--labels", default="", help="the change's labels, by comma")
    gate.add_argument("--fork", action="store_true", help="the change comes from a fork")
    gate.add_argument("--github", action="store_true", help="take those three from GitHub's event")
    gate.add_argument("--queued", type=Path, help="in a merge queue, the file that `look-up` wrote")
    gate.add_argument("--recordings", default="", help="the folder of committed recordings (the project's setting)")
    gate.add_argument("--recordings-cache", default="", help="a cached folder of recordings, in place of that")
    gate.add_argument("--record", default="", help="new, none or all (none, or new with a cache; a fork: none)")

    look_up = commands.add_parser("look-up", help="save the pull request that GitHub's merge queue is testing")
    look_up.set_defaults(run=_look_up)
    look_up.add_argument("--out", type=Path, required=True, help="the file to write")

    comment = commands.add_parser("comment", help="put the summary in the GitHub pull request's one comment")
    comment.set_defaults(run=_comment)
    comment.add_argument("--out", type=Path, required=True, help="the folder that `gate` wrote")
    comment.add_argument("--name", default="memorybench", help="tells this job's comment from another's")
    comment.add_argument("--report-url", default="", help="where the report was uploaded")
    return parser


def _gate(args: argparse.Namespace) -> int:
    if args.out.exists() and any(args.out.iterdir()):
        raise UsageError(f"{args.out} is not empty. Give each use of the action its own name, or --out a new folder.")
    if not args.github:
        return _run_job(args)
    with github.commands_stopped():
        code = _run_job(args)
    github.publish((args.out / PAGE).read_text(encoding="utf-8"), failed=code != 0)
    return code


def _run_job(args: argparse.Namespace) -> int:
    """Run the gate and write summary.md, also after an error, so that an earlier "passed" comment is replaced."""
    from pytest_memorybench.cli.ci.gating import run_gate

    try:
        code, page = run_gate(_job(args))
    except (MemorybenchError, OSError) as error:
        print(f"memorybench: {one_line(redact(str(error)))}")
        code = 4 if isinstance(error, UsageError) else 1
        page = as_markdown([Heading("Memory gate: failed"), redact(str(error))])
    write_text(args.out / PAGE, page)
    return code


def _job(args: argparse.Namespace) -> GateJob:
    from pytest_memorybench.cli.shared import settings_from

    if args.record not in ("", "new", "none", "all"):
        raise UsageError(f"`record` must be new, none or all, not {args.record!r}.")
    if args.github:
        change = github.change_under_test(args.queued, args.accept_label)
    else:
        change = CodeChange(args.baseline_ref or None, args.labels.split(","), args.fork)
    return GateJob(
        out=args.out,
        suites=args.suites,
        arguments=args.args,
        snapshot_dir=args.snapshot_dir,
        patterns=args.baselines,
        shards=Path(args.shards) if args.shards else None,
        before=args.before,
        base=change.base,
        label=args.accept_label,
        labelled=bool(change.base and args.accept_label) and args.accept_label in change.labels,
        fork=change.fork,
        recordings=Path(args.recordings) if args.recordings else settings_from(argparse.Namespace()).recordings,
        recordings_cache=Path(args.recordings_cache) if args.recordings_cache else None,
        record=args.record,
    )


def _look_up(args: argparse.Namespace) -> int:
    print(github.save_queued_request(args.out))
    return 0


def _comment(args: argparse.Namespace) -> int:
    path = args.out / PAGE
    unfinished = as_markdown([Heading("Memory gate: failed"), "The gate did not finish. The job's log says why."])
    page = path.read_text(encoding="utf-8") if path.is_file() else unfinished
    print(github.keep_comment(page, args.name, args.report_url))
    return 0


if __name__ == "__main__":
    sys.exit(main())
