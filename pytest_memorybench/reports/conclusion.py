"""From a run's folder to its verdicts and summaries."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pytest_memorybench.core.errors import MemorybenchError, unknown_name
from pytest_memorybench.core.files import write_json, write_text
from pytest_memorybench.core.scored import PASS_RATE, Result
from pytest_memorybench.gate.baseline import baseline_path
from pytest_memorybench.gate.decide import check_baseline, decide
from pytest_memorybench.gate.settings import DEFAULT, GateSettings
from pytest_memorybench.gate.verdict import INCOMPLETE, Verdict
from pytest_memorybench.reports.layout import as_markdown
from pytest_memorybench.reports.results import summary_blocks
from pytest_memorybench.reports.summary import Summary, summarize
from pytest_memorybench.runs.folder import SUMMARY, SUMMARY_PAGE
from pytest_memorybench.runs.manifest import Subject
from pytest_memorybench.runs.saved import SavedRun
from pytest_memorybench.runs.settings import Settings

NOT_GATED = "not-gated"


def gate_settings(settings: Settings, update_command: str) -> GateSettings:
    return GateSettings(
        snapshot_dir=settings.snapshot_dir,
        update=settings.update_snapshots,
        thresholds=settings.noise_threshold,
        fail_on=settings.fail_on,
        baseline_ref=settings.baseline_ref,
        accept_drop=settings.accept_drop,
        update_command=update_command,
    )


def check_gate(subjects: Sequence[Subject], gate: GateSettings) -> None:
    """Raise `UsageError` now for what would spoil the verdict of a run that has been paid for."""
    gated = {metric for subject in subjects for metric in subject.data.rules.gated}
    for metric in gate.thresholds:
        # A threshold in pyproject.toml may be meant for a suite that is not part of this run.
        if metric != DEFAULT and metric not in gated and not _could_be_gated(metric):
            raise unknown_name("metric for --noise-threshold:", metric, gated)
    for subject in subjects:
        check_baseline(*subject.key, gate)


def conclude(
    run: SavedRun, gate: GateSettings | None, latency: Callable[[Subject, Verdict], Verdict] = lambda _, same: same
) -> Summary:
    """Gate the run, or update its baselines, and write its summaries. With None, it is only summarized.

    `latency` may add to each verdict.
    """
    results = [run.result(subject) for subject in run.manifest.results]
    withheld: tuple[str, ...] = ()
    if gate and gate.update and any(_is_unfinished(result, gate) for result in results):
        gate, withheld = replace(gate, update=False), ("No baseline was written, since the run is incomplete.",)
    verdicts = [_verdict(result, gate, run.manifest.shard is not None) for result in results]
    verdicts = [replace(verdict, messages=(*verdict.messages, *withheld)) for verdict in verdicts]
    verdicts = list(map(latency, run.manifest.results, verdicts))
    if all(result.status == "skipped" for result in results):
        nothing = "The run measured nothing."
        verdicts = [replace(verdict, failed=True, messages=(*verdict.messages, nothing)) for verdict in verdicts]
    summary = summarize(run, results, verdicts, gate.thresholds if gate else None)
    write_json(run.folder.path / SUMMARY, summary)
    write_text(run.folder.path / SUMMARY_PAGE, as_markdown(summary_blocks(summary)))
    return summary


def _is_unfinished(result: Result, gate: GateSettings) -> bool:
    if result.status == "skipped":
        return baseline_path(gate.snapshot_dir, result.dataset, result.provider).exists()
    return result.status == "incomplete"


def _verdict(result: Result, gate: GateSettings | None, is_shard: bool) -> Verdict:
    if is_shard and result.status == "complete":
        return Verdict(NOT_GATED, False, (), ("A shard is gated once it is joined to the others: memorybench merge.",))
    if gate is None:
        failed = result.status == "incomplete"
        return Verdict(INCOMPLETE if failed else NOT_GATED, failed, (), (result.reason,) if result.reason else ())
    try:
        return decide(result, gate)
    except (MemorybenchError, OSError) as error:
        return Verdict(INCOMPLETE, True, (), (f"The baseline could not be used: {error}",))


def _could_be_gated(metric: str) -> bool:
    name, at, depth = metric.partition("@")
    families = ("recall", "recall_any", "recall_all", "content_hit", "session_recall_any", "session_recall_all")
    known = at and name in (*families, "ndcg", "session_ndcg", "support_both") and depth in ("5", "10", "1k_tokens")
    return bool(known) or metric == "accuracy" or metric.startswith(PASS_RATE)
