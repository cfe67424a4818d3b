"""One CI job: the run, the checks on it, its report, and the page that tells of them."""

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence

from pytest_memorybench.cli.ci.changes import changes
from pytest_memorybench.cli.ci.guards import FAIL_ON, baseline_hashes, escapes
from pytest_memorybench.cli.ci.job import Job, check_base
from pytest_memorybench.cli.shared import settings_from
from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.gate.verdict import INCOMPARABLE, REGRESSION
from pytest_memorybench.reports.layout import Block, Heading, as_markdown, as_text
from pytest_memorybench.reports.results import summary_blocks
from pytest_memorybench.reports.summary import Summary
from pytest_memorybench.runs.folder import SUMMARY, RunFolder
from pytest_memorybench.runs.saved import open_run


def run_gate(job: Job) -> tuple[int, str]:
    """The job's exit code, and its summary as Markdown."""
    if not job.suites:
        raise UsageError("No suite was named. Give the action `suites`, such as suites/smoke.")
    if job.base:
        check_base(job.base)
    changed = list(changes(job, job.base)) if job.base else []
    checked_out = baseline_hashes(job)
    code = _python(*_command(job))
    summary: Summary = {"results": [], "notes": []}
    if (job.run_folder / SUMMARY).is_file():
        run = open_run(job.run_folder)
        summary = run.folder.read_json(SUMMARY)
        problems = list(escapes(job, run, summary, checked_out))
        remarks = list(_draw_report(job))
    else:
        problems, remarks = [f"Nothing was measured (exit code {code}). The job's log says why."], []

    verdicts = [entry["gate"] for entry in summary["results"]]
    gate_failed = any(verdict["failed"] for verdict in verdicts)
    if code and not gate_failed and not problems:
        problems.append(f"The scores pass, but another test failed (exit code {code}). The job's log names it.")
    code = code or int(gate_failed or bool(problems))
    if job.labelled:
        remarks.append(f"The label {job.label} is set: it accepts whatever drop the updated baselines record.")
    elif job.base and any(verdict["verdict"] in (REGRESSION, INCOMPARABLE) for verdict in verdicts):
        remarks.append(f"If this is meant, commit the updated baseline, and add the label {job.label}.")

    lead: list[Block] = [
        Heading(f"Memory gate: {'failed' if code else 'passed'}"),
        *problems,
        *_tally(summary),
        *remarks,
    ]
    if changed:
        lead += [Heading("This change also alters how it is measured"), *changed]
    print("", *map(as_text, lead), sep="\n")
    # What failed comes first, since a long page is cut.
    results = sorted(summary["results"], key=lambda entry: not entry["gate"]["failed"])
    return code, as_markdown([*lead, *summary_blocks({**summary, "results": results})])


def _tally(summary: Summary) -> Iterator[str]:
    for entry in summary["results"]:
        gate = entry["gate"]
        yield f"{entry['provider']} on {entry['dataset']}: {gate['verdict']}{' (fails)' if gate['failed'] else ''}"


def _command(job: Job) -> Sequence[str]:
    """The job's own flags come last, and so win over `addopts` and pyproject.toml."""
    # The flag replaces the project's own conditions, which must not be lost.
    fail_on = sorted({*FAIL_ON, *settings_from(argparse.Namespace()).fail_on})
    flags = [f"out={job.run_folder}", f"snapshot-dir={job.snapshot_dir}", f"fail-on={','.join(fail_on)}"]
    flags += [f"baseline-ref={job.base}"] if job.base else []
    flags += ["accept-drop"] if job.labelled else []
    if job.shards is None:
        return ["pytest", *job.suites, *job.arguments, *(f"--mb-{flag}" for flag in flags)]
    shards = sorted(str(path.absolute()) for path in job.shards.glob("*") if RunFolder(path).holds_run())
    if not shards:
        raise UsageError(
            f"There is no run folder in {job.shards}. Download each shard's into a folder of its own there."
        )
    return ["pytest_memorybench", "merge", *shards, *job.arguments, *(f"--{flag}" for flag in flags)]


def _draw_report(job: Job) -> Iterator[str]:
    """Yield what went wrong, if anything. The base's run comes from a cache, and may no longer compare."""
    report = ("pytest_memorybench", "report", f"--out={job.out / 'report.html'}")
    before = job.before if job.base and job.before and RunFolder(job.before).holds_run() else None
    if before and not _python(*report, str(before), str(job.run_folder)):
        return
    if _python(*report, str(job.run_folder)):
        yield "The report could not be drawn. The job's log says why."


def _python(*module_and_arguments: str) -> int:
    # One stream, so that all of it lies between the lines that stop and resume GitHub's workflow commands.
    command = [sys.executable, "-m", *module_and_arguments]
    code = subprocess.run(command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, check=False).returncode
    return code if code >= 0 else 128 - code
