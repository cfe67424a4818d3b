"""A whole run's diagnosis: from its rows where they can tell, and else by probing."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.errors import ProviderError, RunStopped, Unavailable
from pytest_memorybench.core.question import History
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.diagnosis.losses import Loss, Losses, read_losses
from pytest_memorybench.diagnosis.patterns import patterns_in
from pytest_memorybench.diagnosis.probing import probe
from pytest_memorybench.diagnosis.reopening import dataset_of
from pytest_memorybench.diagnosis.stages import Staged, Stages
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.gate.losses import Diagnosed, Diagnosis
from pytest_memorybench.gate.summary import read_summary
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.storage.manifest import ResultRecord, new_provider_record
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.wording import count


@dataclass
class DiagnosedResult:
    losses: Losses
    patterns: list[str]
    # By question id.
    stages: dict[str, Staged] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    # A provider failed while it was probed.
    failed: bool = False


class Diagnoser(contextlib.ExitStack):
    """A context manager. `choose` gives a result's provider, and is called only if that is to be probed."""

    def __init__(
        self,
        run: SavedRun,
        settings: Settings,
        runtime: Runtime,
        choose: Callable[[ResultRecord, Runtime], ProviderSpec],
    ) -> None:
        super().__init__()
        self._run, self._settings, self._runtime, self._choose = run, settings, runtime, choose
        self._bench: Workbench | None = None

    def diagnose(self) -> list[DiagnosedResult]:
        """One for each result that lost a question."""
        results = zip(self._run.manifest.results, read_summary(self._run).results, strict=True)
        return [self._one(read_losses(self._run, record, entry)) for record, entry in results if entry.lost_questions]

    def _one(self, losses: Losses) -> DiagnosedResult:
        found, stages = DiagnosedResult(losses, patterns_in(losses)), Stages(losses)
        open_losses: dict[str, list[Loss]] = defaultdict(list)
        for loss in losses.lost:
            if staged := stages.of(loss):
                found.stages[loss.lost.id] = staged
            else:
                open_losses[loss.row.history].append(loss)
        if open_losses:
            try:
                self._probe(found, open_losses)
            except (UsageError, Unavailable, RunStopped) as error:
                left = count(len(losses.lost) - len(found.stages))
                found.remarks.append(f"{left} could not be probed. {redact(str(error))}")
        for question in losses.entry.lost_questions:
            found.stages.setdefault(question.id, Staged("unknown", "Only a probe can tell, and none could be made."))
        return found

    def _probe(self, found: DiagnosedResult, open_losses: dict[str, list[Loss]]) -> None:
        record, manifest = found.losses.record, self._run.manifest
        bench = self._bench = self._bench or self.enter_context(Workbench(self._settings, self._runtime))
        spec = self._choose(record, bench.runtime)
        spec.preflight()
        if spec.name != record.provider or new_provider_record(spec).options != record.system.options:
            found.remarks.append(f"The probes went to {spec.name}, whose name or options are not those of the run.")
        dataset = dataset_of(record, manifest, self._settings)
        for number, (history, losses) in enumerate(open_losses.items(), 1):
            self._runtime.progress(f"{spec.name}, {record.dataset}: probing history {number}/{len(open_losses)}")
            try:
                for loss, staged in probe(bench, spec, _history(dataset, history), losses, found.losses):
                    found.stages[loss.lost.id] = staged
            except ProviderError as error:
                found.remarks.append(f"Probing {history} failed: {redact(str(error))}")
                found.failed = True
        found.failed |= bool(bench.problems)
        found.remarks += [*bench.problems, *(f"Warning: {warning}" for warning in bench.warnings)]
        bench.problems.clear()
        bench.warnings.clear()


def as_diagnosis(results: Sequence[DiagnosedResult], several: bool) -> Diagnosis:
    """In a run of `several` results, each pattern says which it is of."""
    diagnosis = Diagnosis(questions=[], patterns=[])
    patterns_of: dict[str, dict[str, list[str]]] = {}
    for result in results:
        dataset, provider = result.losses.record.key
        diagnosis.patterns += [f"{provider} on {dataset}: " * several + pattern for pattern in result.patterns]
        patterns_of.setdefault(dataset, {})[provider] = result.patterns
        for question in result.losses.entry.lost_questions:
            stage, reason = result.stages[question.id]
            diagnosed = Diagnosed(id=question.id, stage=stage, dataset=dataset, provider=provider, reason=reason)
            diagnosis.questions.append(diagnosed)
    return msgspec.structs.replace(diagnosis, patterns_of=patterns_of) if several else diagnosis


def _history(dataset: Dataset, name: str) -> History:
    if name not in dataset.sizes:
        raise UsageError(f"{dataset.label} has no history {name}. Name the run's data with --mb-data.")
    return dataset.load(name)
