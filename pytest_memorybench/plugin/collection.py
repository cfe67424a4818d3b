"""Turning a marked test into one test per question and provider, and the selected tests into a plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import pytest

from pytest_memorybench.core.errors import MemorybenchError, UsageError
from pytest_memorybench.core.secrets import redact, redact_data
from pytest_memorybench.datasets.base import Dataset, DatasetRequest, Entry
from pytest_memorybench.datasets.registry import open_dataset
from pytest_memorybench.plugin.lookups import Override, factory_override, uses
from pytest_memorybench.runs import messages as m
from pytest_memorybench.runs.manifest import ProviderRecord, Subject, new_subject
from pytest_memorybench.runs.measurer import Job
from pytest_memorybench.runs.registry import FROM_FIXTURE, ProviderSpec, check_providers, resolve_providers
from pytest_memorybench.runs.selection import shard_of
from pytest_memorybench.runs.settings import Settings

if TYPE_CHECKING:
    from pytest_memorybench.plugin.worker import Worker
    from pytest_memorybench.runs.examiner import Examiner

CASE = "_memorybench_case"
SPEC = "_memorybench_spec"
_NO_ANSWERER = "The answer tests were left out. Turn them on with --mb-answerer, such as local:google/flan-t5-base."
_FIXTURE_UNUSED = f"The project's provider_factory fixture was not used. To run it, add {FROM_FIXTURE!r} to --provider."


@dataclass(frozen=True, repr=False, slots=True)
class Case:
    """A test's parameter."""

    worker: "Worker"
    unit: m.Unit
    question: str
    strict: bool
    # Instances come from the project's `provider_factory`.
    from_fixture: bool

    def __repr__(self) -> str:
        return f"<{self.question} for {self.unit.provider}>"


def case_of(item: pytest.Item | None) -> Case | None:
    callspec = getattr(item, "callspec", None)
    case: Case | None = callspec.params.get(CASE) if callspec else None
    return case


def is_left_out(node: object) -> bool:
    """Whether this is the placeholder of a test that has no questions, such as an answer test without an answerer."""
    callspec = getattr(node, "callspec", None)
    return callspec is not None and callspec.params.get(CASE, False) is None


@dataclass
class Collector:
    worker: "Worker"
    # None if they could not be read; `error` says why.
    settings: Settings | None
    only: set[tuple[str, str, str]] | None
    # The first thing found wrong. Raised from here, it would be shown as a traceback for each test file.
    error: str | None = None
    notes: dict[str, None] = field(default_factory=dict)
    specs: dict[str, ProviderSpec] = field(default_factory=dict)
    jobs: dict[m.Unit, Job] = field(default_factory=dict)
    _datasets: dict[str, Dataset] = field(default_factory=dict)
    _opened: dict[str, Dataset] = field(default_factory=dict)
    _providers: dict[bool, list[ProviderSpec]] = field(default_factory=dict)
    _unavailable: dict[str, str] = field(default_factory=dict)
    _factories: dict[tuple[str, str], Override | None] = field(default_factory=dict)
    _examiners: dict[str, "Examiner"] = field(default_factory=dict)

    def parametrize(self, metafunc: pytest.Metafunc, marker: pytest.Mark) -> None:
        cases: dict[str, Case] = {}
        try:
            if self.settings and not self.error:
                cases = self._cases(metafunc, marker, self.settings)
        except MemorybenchError as error:
            self.error = redact(str(error))
        # pytest would report an empty list as a skipped test, so a placeholder stands in. See `is_left_out`.
        metafunc.parametrize(CASE, list(cases.values()) or [None], ids=list(cases) or ["left-out"])

    def parametrize_providers(self, metafunc: pytest.Metafunc) -> None:
        specs: list[ProviderSpec] = []
        try:
            if self.settings and not self.error:
                override = factory_override(metafunc.definition)
                if override and not override.wraps and not self.settings.provider:
                    raise UsageError("A provider from provider_factory cannot be checked. Name one with --provider.")
                specs = self._resolve(self.settings, from_fixture=False)
        except MemorybenchError as error:
            self.error = redact(str(error))
        marks = {name: [pytest.mark.skip(reason=reason)] for name, reason in self._unavailable.items()}
        metafunc.parametrize(SPEC, [pytest.param(spec, id=spec.name, marks=marks.get(spec.name, ())) for spec in specs])

    def plan(self, items: list[pytest.Item]) -> m.Plan:
        """Bring each history's tests together, whatever shuffled them, and say what is to be measured."""
        assert self.settings is not None
        groups: dict[m.Unit | None, list[pytest.Item]] = {None: []}
        for item in items:
            case = case_of(item)
            groups.setdefault(case.unit if case else None, []).append(item)
        items[:] = [item for group in groups.values() for item in group]
        units = [unit for unit in groups if unit]
        tests: dict[tuple[str, str], dict[str, bool]] = {}
        names = _test_names([item for unit in units for item in groups[unit]])
        cases = {}
        for number, unit in enumerate(units):
            job = self.jobs[unit] = Job(unit, self._datasets[unit.dataset])
            job.unavailable = self._unavailable.get(unit.provider)
            of_subject = tests.setdefault(unit.subject, {})
            for item in groups[unit]:
                case, name = case_of(item), names[item.nodeid]
                assert case is not None
                job.questions.add(case.question)
                job.holds_provider |= uses(item, "provider")
                of_subject[name] = of_subject.get(name, False) or uses(item, "answer")
                cases[item.nodeid] = m.Case(number, case.question, name)
        subjects = [self._subject(key, tests[key], self.settings) for key in tests]
        return m.Plan(subjects, units, cases, list(self.notes))

    def _cases(self, metafunc: pytest.Metafunc, marker: pytest.Mark, settings: Settings) -> dict[str, Case]:
        request, strict = _read_marker(marker, metafunc, settings)
        override = factory_override(metafunc.definition)
        replaced = override is not None and not override.wraps
        specs = self._resolve(settings, from_fixture=replaced)
        if replaced and all(spec.target for spec in specs):
            self.notes[_FIXTURE_UNUSED] = None
        dataset = self._open(request)
        if settings.answerer:
            self._prepare_answers(dataset, specs, settings, settings.answerer)
        elif uses(metafunc.definition, "answer"):
            self.notes[_NO_ANSWERER] = None
            return {}
        entries = shard_of(dataset, *settings.shard) if settings.shard else dataset.index
        cases: dict[str, Case] = {}
        for spec in specs:
            from_fixture = override is not None and (override.wraps or not spec.target)
            factory = override if from_fixture else None
            if self._factories.setdefault((dataset.label, spec.name), factory) != factory:
                raise UsageError(
                    f"These suites would share one result for {spec.name} on {dataset.label}, but their "
                    "provider_factory fixtures differ. Run them apart, each with its own --mb-snapshot-dir."
                )
            for repeat in range(1, settings.repeats + 1):
                for entry in entries:
                    if self.only is None or (dataset.label, spec.name, entry.id) in self.only:
                        unit = m.Unit(dataset.label, spec.name, entry.history, repeat)
                        name = _test_id(spec.name, entry, repeat if settings.repeats > 1 else None)
                        name += f"-{len(cases)}" if name in cases else ""
                        cases[name] = Case(self.worker, unit, entry.id, strict, from_fixture)
        return cases

    def _resolve(self, settings: Settings, from_fixture: bool) -> list[ProviderSpec]:
        if from_fixture not in self._providers:
            specs = self._providers[from_fixture] = resolve_providers(settings, from_fixture)
            self._unavailable |= {name: redact(reason) for name, reason in check_providers(specs).items()}
            self.specs |= {spec.name: spec for spec in specs}
        return self._providers[from_fixture]

    def _open(self, request: DatasetRequest) -> Dataset:
        if repr(request) not in self._opened:
            dataset = self._opened[repr(request)] = open_dataset(request)
            if request.data and (dropped := dataset.notes.get("evidence_that_names_no_turn")):
                self.notes[f"{dataset.label}: {dropped} evidence ids name no turn, and were left out."] = None
            if self._datasets.setdefault(dataset.label, dataset).data_hash != dataset.data_hash:
                raise UsageError(f"Two different datasets would both be called {dataset.label!r}. Rename one's file.")
        return self._opened[repr(request)]

    def _prepare_answers(
        self, dataset: Dataset, specs: Sequence[ProviderSpec], settings: Settings, answerer: str
    ) -> None:
        from pytest_memorybench.runs.answering import checked_examiner

        if dataset.label not in self._examiners:
            self._examiners[dataset.label] = checked_examiner(settings, answerer, dataset.rules)
        for spec in specs if answerer == "provider" else ():
            if spec.target and isinstance(spec.factory, type) and not hasattr(spec.factory, "answer"):
                raise UsageError(f"The provider {spec.name!r} has no answer() method. Pass a model to --mb-answerer.")

    def _subject(self, key: tuple[str, str], tests: dict[str, bool], settings: Settings) -> Subject:
        jobs = [job for unit, job in self.jobs.items() if unit.subject == key]
        ids = {question for job in jobs for question in job.questions}
        subject = new_subject(jobs[0].dataset, key[1], _provider_record(self.specs[key[1]]), settings.k, ids)
        subject.tests = tests
        if any(tests.values()):
            examiner = self._examiners[key[0]]
            subject.answers, subject.answer_details = examiner.fingerprint, examiner.details
            for job in jobs:
                job.examiner = examiner
        return subject


def _read_marker(marker: pytest.Mark, metafunc: pytest.Metafunc, settings: Settings) -> tuple[DatasetRequest, bool]:
    options = dict(marker.kwargs)
    names = [*marker.args, *([options.pop("dataset")] if "dataset" in options else [])]
    if len(names) != 1 or not isinstance(names[0], str):
        raise UsageError(f'The marker on {metafunc.definition.nodeid} needs one dataset: memorybench("locomo").')
    strict, variant, data = options.pop("strict", False), options.pop("variant", None), options.pop("data", None)
    if not isinstance(data, str | PurePath | None) or not isinstance(variant, str | None):
        raise UsageError(f"In the marker on {metafunc.definition.nodeid}, data must be a path and variant a name.")
    request = DatasetRequest(
        name=names[0],
        data=settings.data or (metafunc.definition.path.parent / data if data else None),
        variant=settings.variant or variant,
        options={**options, **settings.data_option},
        sample=settings.sample,
        seed=settings.seed,
    )
    return request, bool(strict) or settings.strict


def _provider_record(spec: ProviderSpec) -> ProviderRecord:
    where, colon, attribute = spec.target.rpartition(":")
    version = getattr(spec.factory, "version", None) if spec.target else None
    return ProviderRecord(
        target=PurePath(where).name + colon + attribute,
        options=redact_data(spec.options),
        declared_version=redact(version) if isinstance(version, str) else None,
    )


def _test_id(provider: str, entry: Entry, repeat: int | None) -> str:
    history = "" if entry.id.startswith(entry.history) else f"{entry.history}-"
    return f"{provider}-{entry.category}-{history}{entry.id}{f'-repeat{repeat}' if repeat else ''}"


def _test_names(items: Sequence[Any]) -> dict[str, str]:
    """By node id. A baseline holds no path, so the module is named only where two on one dataset share a name."""
    plain = [f"{item.cls.__name__}.{item.originalname}" if item.cls else item.originalname for item in items]
    keys = [(item.callspec.params[CASE].unit.dataset, name) for item, name in zip(items, plain, strict=True)]
    files: dict[tuple[str, str], set[str]] = {}
    for key, item in zip(keys, items, strict=True):
        files.setdefault(key, set()).add(item.nodeid.partition("::")[0])
    return {
        item.nodeid: key[1] if len(files[key]) == 1 else f"{item.path.stem}.{key[1]}"
        for key, item in zip(keys, items, strict=True)
    }
