"""`memorybench diagnose`: say at which stage a run lost each question, and what the losses have in common."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import msgspec

from pytest_memorybench.cli.shared import add_flags, owner_of, show_spending
from pytest_memorybench.config.options import given
from pytest_memorybench.config.spelling import for_command
from pytest_memorybench.diagnosis.diagnosing import DiagnosedResult, Diagnoser, as_diagnosis
from pytest_memorybench.diagnosis.explaining import DIAGNOSE_OPTIONS
from pytest_memorybench.diagnosis.reopening import open_handed_over, spec_for
from pytest_memorybench.gate.losses import Stage
from pytest_memorybench.gate.missed import told
from pytest_memorybench.gate.summary import read_summary
from pytest_memorybench.hosting.registry import ProviderSpec, resolve_providers
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.reports.brief import before_and_after, slipped, stage_counts, unsupported_memories, what_moved
from pytest_memorybench.reports.layout import Block, Verbatim, as_text
from pytest_memorybench.storage.folder import DIAGNOSIS
from pytest_memorybench.storage.manifest import ResultRecord
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import write_json
from pytest_memorybench.support.text import one_line
from pytest_memorybench.support.wording import count

_MEANINGS: dict[Stage, str] = {
    "not-stored": "the evidence is not stored, or is hidden from every search",
    "damaged": "the evidence comes back altered",
    "outranked": "the evidence is stored, and other results come first",
    "cut-off": "too few results came, or there was no room in the budget",
    "unsupported": "more of the results say what nobody said in this history",
    "misanswered": "what came back is as good as it was, and the answer is not",
    "left-out": "the context no longer holds the evidence",
    "never-saved": "the agent did not save the evidence",
    "never-looked-up": "the agent did not read its memory",
    "not-found": "the agent read its memory, and did not get the evidence",
    "shown-not-used": "the model was shown the evidence, and the reply is wrong",
    "scenario": "a scenario's assertion fails",
    "unknown": "neither the rows nor a probe could tell",
}
_SHOWN = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="the failing run's folder, or CI's artifact")
    parser.add_argument("--all", action="store_true", help=f"list every question, and not {_SHOWN} for each stage")
    add_flags(parser, *DIAGNOSE_OPTIONS)


def run(args: argparse.Namespace) -> int:
    owner, saved = owner_of(args), open_handed_over(args.folder)
    settings = owner.settings
    # A misspelt provider is refused whether or not it will be needed.
    resolve_providers(settings, Runtime())
    entries = read_summary(saved).results
    if not any(entry.gate.findings for entry in entries):
        verdicts = ", ".join(dict.fromkeys(entry.gate.verdict for entry in entries))
        raise UsageError(
            f"The run in {args.folder} was not compared with a baseline ({verdicts}), so it has no lost questions. "
            "Its summary.md says why."
        )

    def choose(record: ResultRecord, runtime: Runtime) -> ProviderSpec:
        return spec_for(record, saved.manifest, settings, runtime, flagged="provider" in given(args))

    with owner, Diagnoser(saved, settings, owner.runtime, choose) as diagnoser:
        results = diagnoser.diagnose()
    for block in (block for result in results for block in _blocks(result, args.all)):
        print(as_text(block))
    for entry in (entry for entry in entries if entry.junk):
        print(f"\nThe store of {entry.shown} on {entry.dataset} got worse.", *map(as_text, entry.junk), sep="\n")
    show_spending(owner)
    path = saved.folder.path / DIAGNOSIS
    with saved.folder.writable():
        write_json(path, msgspec.to_builtins(as_diagnosis(results, several=len(entries) > 1)))
    print(f"\nWrote {path}" if results else f"The run lost no question. Wrote {path}")
    return int(any(result.failed for result in results))


def _blocks(result: DiagnosedResult, in_full: bool) -> Iterator[Block]:
    entry, stages = result.losses.entry, [staged.stage for staged in result.stages.values()]
    if set(stages) == {"scenario"}:
        lost = f"{count(len(stages), 'scenario')}: {', '.join(result.stages)}"
    else:
        lost = f"{count(len(stages))}: {stage_counts(stages)}"
    yield f"{entry.provider} on {entry.dataset} lost {lost}.{slipped(entry)}"
    yield from what_moved(entry.gate.findings)
    yield from (f"Pattern: {pattern}" for pattern in result.patterns)
    yield from unsupported_memories(entry)
    for stage in sorted(dict.fromkeys(stages), key=stages.count, reverse=True):
        yield ""
        yield f"{stage} ({stages.count(stage):,}): {_MEANINGS[stage]}"
        members = [loss for loss in result.losses.lost if result.stages[loss.lost.id].stage == stage]
        for loss in members[: None if in_full else _SHOWN]:
            if stage == "scenario":
                yield from (f'- {loss.lost.id} "{one_line(loss.question.text, 160)}"', Verbatim(told(loss.row)))
                continue
            before, now = before_and_after(msgspec.structs.replace(loss.lost, after=loss.now), entry.unranked)
            change = f" Before: {before}. Now: {now}." if now else ""
            yield f'- {loss.lost.id} "{one_line(loss.question.text, 160)}"{change} {result.stages[loss.lost.id].reason}'
    if result.remarks:
        yield ""
        yield from (for_command(remark, [f"--{name}" for name in DIAGNOSE_OPTIONS]) for remark in result.remarks)
