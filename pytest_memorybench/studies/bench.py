"""What the studies share: their data, what they spend, and asking a provider through the engine."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_memorybench.config.options import OPTIONS, RUN, options_of
from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.question import History
from pytest_memorybench.core.scored import Scored
from pytest_memorybench.core.types import Session
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.engine.plan import Planner, dataset_request
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.hosting.registry import ProviderSpec
from pytest_memorybench.models.budget import Ledger, Spend, added_up
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.scoring.retrieval import SCORER_VERSION
from pytest_memorybench.storage.rows import FullRow, Row
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.secrets import redact_data
from pytest_memorybench.support.version import VERSION

if TYPE_CHECKING:
    from pytest_memorybench.scoring.grader import AnswerGrader

_UNSUPPORTED = [*options_of(RUN, but=["out", "update-snapshots"]), "repeats"]


def open_study_data(planner: Planner, synthetic: Mapping[str, Any]) -> Dataset:
    """The dataset that the data option `dataset` names, else the synthetic one with these defaults."""
    settings = planner.settings
    for flag in _UNSUPPORTED:
        if getattr(settings, OPTIONS[flag].field) != OPTIONS[flag].default:
            raise UsageError(f"The forgetting and efficiency suites do not take --mb-{flag}. Leave it out.")
    options = dict(settings.data_option)
    name = str(options.pop("dataset", "synthetic"))
    options = {**synthetic, **options} if name == "synthetic" else options
    dataset = planner.open(dataset_request(name, settings.changed(data_option=options)))
    grader_for(settings, dataset, planner.runtime)
    return dataset


def grader_for(settings: Settings, dataset: Dataset, runtime: Runtime) -> "AnswerGrader | None":
    if settings.answerer is None:
        return None
    if settings.answerer == "provider":
        raise UsageError("The forgetting and efficiency suites need a model as --mb-answerer, not 'provider'.")
    from pytest_memorybench.engine.answering import checked_grader

    return checked_grader(settings.changed(similarity=False), settings.answerer, dataset.rules, runtime)


class _StudyLedger:
    """The run's budget as one study sees it. It keeps the study's own totals, and charges the run under its name."""

    def __init__(self, run: Ledger, study: str) -> None:
        self.acquire, self.stop = run.acquire, run.stop
        self.spent: list[Spend] = []
        self._run, self._study = run, study

    def settle(self, ticket: int | None, spend: Spend | None) -> None:
        self.spent.extend([spend] if spend else [])
        self._run.settle(ticket, spend and replace(spend, dataset=self._study))


class StudyBench(Workbench):
    """A workbench for one study of one provider, on one dataset."""

    def __init__(self, settings: Settings, shared: Runtime, dataset: Dataset, study: str, cache: bool) -> None:
        self._ledger = _StudyLedger(shared.ledger, f"the {study} study")
        super().__init__(settings, replace(shared, ledger=self._ledger, cache=cache and shared.cache))
        self.dataset = dataset
        self.grader = grader_for(settings, dataset, self.runtime)

    def spending(self) -> list[Spend]:
        return added_up(self._ledger.spent)

    def histories(self) -> Iterator[History]:
        """Each history, with the questions that were asked for."""
        wanted = {entry.id for entry in self.dataset.index}
        for history in map(self.dataset.load, self.dataset.sizes):
            yield replace(history, questions=tuple(question for question in history.questions if question.id in wanted))

    def ask(
        self, spec: ProviderSpec, account: str, history: History, held: Sequence[Session] | None = None
    ) -> list[FullRow]:
        # An agent is refused before it has spent anything.
        rows = [] if spec.is_agent else self.measure(spec, self.dataset, history, held, self.grader, account)
        if spec.is_agent or any(row.tracing and (row.tracing.in_context or row.tracing.of_agent) for row in rows):
            raise UsageError(
                f"The forgetting and efficiency suites study a search, and {spec.name} has chat() or context(). Any "
                "dataset's suite gives its recall_in_context against its tokens, and by the evidence's age."
            )
        return rows

    def about(self, spec: ProviderSpec) -> dict[str, Any]:
        """What it takes to repeat the study."""
        return {
            "version": VERSION,
            "scorer": SCORER_VERSION,
            "dataset": self.dataset.label,
            "data_hash": self.dataset.data_hash,
            "sample": self.settings.sample,
            "seed": self.settings.seed,
            "provider": spec.name,
            "options": redact_data(spec.options),
            "k": self.settings.k,
            "answers": self.grader.fingerprint if self.grader else None,
        }


def scored(row: Row, metrics: Mapping[str, float]) -> Scored:
    return Scored(row.id, row.history, row.category, row.cluster, metrics, row.in_overall)


def only(questions: Sequence[Scored], metrics: Collection[str]) -> list[Scored]:
    return [replace(q, metrics={name: q.metrics[name] for name in metrics if name in q.metrics}) for q in questions]
