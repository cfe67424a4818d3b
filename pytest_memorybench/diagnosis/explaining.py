"""Adding to a failing run's summary all of the diagnosis that needs no provider."""

from pytest_memorybench.diagnosis.losses import read_losses
from pytest_memorybench.diagnosis.patterns import patterns_in
from pytest_memorybench.diagnosis.stages import Stages
from pytest_memorybench.gate.summary import Summary
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.text import one_line

_QUOTED, _LONGEST_QUOTE = 3, 160


def explain(run: SavedRun, summary: Summary) -> Summary:
    """Give each failing result its patterns, and its lost questions their stages and their ranks now."""
    for record, entry in zip(run.manifest.results, summary.results, strict=True):
        if entry.gate.failed and entry.lost:
            losses = read_losses(run, record, entry)
            stages = Stages(losses)
            for loss in losses.lost:
                staged = stages.of(loss)
                loss.lost.stage = staged.stage if staged else None
                loss.lost.after = loss.now if loss.row.tracing else None
            for loss in losses.lost[:_QUOTED]:
                loss.lost.text = one_line(loss.question.text, _LONGEST_QUOTE)
            entry.patterns = patterns_in(losses)
    return summary
