"""Run one CI job: pytest, the checks on its run, the HTML report and the Markdown summary."""

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence

from pytest_memorybench.cli.ci.changes import changes, recording_changes
from pytest_memorybench.cli.ci.guards import FAIL_ON, baseline_hashes, escapes, recording_problems
from pytest_memorybench.cli.ci.job import GateJob, check_base
from pytest_memorybench.cli.shared import settings_from
from pytest_memorybench.config.options import Role, options_of
from pytest_memorybench.config.request import Request
from pytest_memorybench.diagnosis.explaining import next_steps
from pytest_memorybench.gate.settings import GateSettings
from pytest_memorybench.gate.summary import Summary, read_summary
from pytest_memorybench.gate.verdict import Verdict
from pytest_memorybench.reports.layout import Block, Heading, as_markdown, as_text
from pytest_memorybench.reports.results import summary_blocks
from pytest_memorybench.storage.folder import SUMMARY, RunFolder
from pytest_memorybench.storage.saved import open_run
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.wording import listed


def run_gate(job: GateJob) -> tuple[int, str]:
    """The job's exit code, and its summary as Markdown."""
    if not job.suites:
        raise UsageError("No suite was named. Give the action `suites`, such as suites/smoke.")
    if job.base:
        check_base(job.base)
    changed = list(changes(job, job.base)) if job.base else []
    rerecorded = recording_changes(job, job.base) if job.base else []
    if rerecorded:
        changed.append(f"Recordings: {listed(rerecorded)}.")
    checked_out = baseline_hashes(job)
    code = _python(*_command(job))
    summary = Summary()
    if (job.run_folder / SUMMARY).is_file():
        run = open_run(job.run_folder)
        summary = read_summary(run)
        problems = [*escapes(job, run, summary, checked_out), *recording_problems(job, run, rerecorded)]
        remarks = list(_draw_report(job))
        summary.commands = _off_the_runner(summary, run.manifest.asked, job)
    else:
        problems, remarks = [f"Nothing was measured (exit code {code}). The job's log says why."], []

    if code and not summary.failed and not problems:
        problems.append(f"The scores pass, but another test failed (exit code {code}). The job's log names it.")
    code = code or int(summary.failed or bool(problems))
    if job.labelled:
        remarks.append(f"The label {job.label} is set: it accepts whatever drop the updated baselines record.")
    elif job.base and any(
        entry.gate.verdict in (Verdict.REGRESSION, Verdict.INCOMPARABLE) for entry in summary.results
    ):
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
    summary.results.sort(key=lambda entry: not entry.gate.failed)
    return code, as_markdown([*lead, *summary_blocks(summary)])


def _off_the_runner(summary: Summary, asked: Request, job: GateJob) -> dict[str, str]:
    """The next steps for a checkout into which the artifact was unpacked, as a folder of its name."""
    folder = f"{job.out.name}/{job.run_folder.name}" if job.out.is_absolute() else str(job.run_folder)
    # Only committed recordings are in a checkout.
    if job.recordings_cache or job.record == "all":
        asked = asked.keeping(options_of(*Role, but=["recordings"]))
    return next_steps(summary, asked, GateSettings(job.snapshot_dir, baseline_ref=job.base), folder)


def _tally(summary: Summary) -> Iterator[str]:
    for entry in summary.results:
        gate = entry.gate
        note = " (fails)" if gate.failed else ", with an accepted drop" if gate.accepted else ""
        yield f"{entry.shown} on {entry.dataset}: {gate.verdict}{note}"


def _command(job: GateJob) -> Sequence[str]:
    """The pytest or merge command. The job's flags come last, to override `addopts` and pyproject.toml."""
    # The flag replaces the project's own conditions, which must not be lost.
    fail_on = sorted({*FAIL_ON, *settings_from(argparse.Namespace()).fail_on})
    flags = [f"out={job.run_folder}", f"snapshot-dir={job.snapshot_dir}", f"fail-on={','.join(fail_on)}"]
    flags += [f"baseline-ref={job.base}"] if job.base else []
    flags += ["accept-drop"] if job.labelled else []
    if job.shards is None:
        return ["pytest", *job.suites, *job.arguments, *(f"--mb-{flag}" for flag in (*flags, *_recording_flags(job)))]
    shards = sorted(str(path.absolute()) for path in job.shards.glob("*") if RunFolder(path).holds_run())
    if not shards:
        raise UsageError(
            f"There is no run folder in {job.shards}. Download each shard's into a folder of its own there."
        )
    return ["pytest_memorybench", "merge", *shards, *job.arguments, *(f"--{flag}" for flag in flags)]


def _recording_flags(job: GateJob) -> list[str]:
    """Committed recordings are only replayed: a reply that CI paid for and nobody committed would fail every fork."""
    folder = job.recordings_cache or job.recordings
    if folder is None:
        if job.record:
            raise UsageError("`record` needs recordings. Name their folder as `recordings` in pyproject.toml.")
        return []
    mode = "none" if job.fork else job.record or ("new" if job.recordings_cache else "none")
    # A new recording goes into the artifact, and leaves the one that pull requests replay as it is.
    return [f"recordings={job.out / 'recordings' if mode == 'all' else folder}", f"record={mode}"]


def _draw_report(job: GateJob) -> Iterator[str]:
    """Write report.html, without the base's cached run if that no longer compares. Yields a message on failure."""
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
