import argparse
import io
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from pytest_memorybench.cli.ci import github
from pytest_memorybench.cli.ci.job import Job
from pytest_memorybench.core.errors import MemorybenchError, UsageError
from pytest_memorybench.core.files import write_text
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.core.text import one_line
from pytest_memorybench.reports.layout import Heading, as_markdown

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
    gate.add_argument("--github", action="store_true", help="take the base and the labels from GitHub's event")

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
        return _run_job(args, args.baseline_ref or None, args.labels.split(","))
    with github.commands_stopped():
        code = _run_job(args, None, [])
    github.publish((args.out / PAGE).read_text(encoding="utf-8"), failed=code != 0)
    return code


def _run_job(args: argparse.Namespace, base: str | None, labels: Sequence[str]) -> int:
    """However the job ends, there is a page: an earlier comment must not go on saying that it passed."""
    from pytest_memorybench.cli.ci.gating import run_gate

    try:
        base, labels = github.base_and_labels() if args.github else (base, labels)
        job = Job(
            out=args.out,
            suites=args.suites,
            arguments=args.args,
            snapshot_dir=args.snapshot_dir,
            patterns=args.baselines,
            shards=Path(args.shards) if args.shards else None,
            before=args.before,
            base=base,
            label=args.accept_label,
            labelled=bool(base and args.accept_label) and args.accept_label in labels,
        )
        code, page = run_gate(job)
    except (MemorybenchError, OSError) as error:
        print(f"memorybench: {one_line(redact(str(error)))}")
        code = 4 if isinstance(error, UsageError) else 1
        page = as_markdown([Heading("Memory gate: failed"), redact(str(error))])
    write_text(args.out / PAGE, page)
    return code


def _comment(args: argparse.Namespace) -> int:
    from pytest_memorybench.cli.ci.comment import keep_comment

    path = args.out / PAGE
    unfinished = as_markdown([Heading("Memory gate: failed"), "The gate did not finish. The job's log says why."])
    page = path.read_text(encoding="utf-8") if path.is_file() else unfinished
    print(keep_comment(page, args.name, args.report_url))
    return 0


if __name__ == "__main__":
    sys.exit(main())
