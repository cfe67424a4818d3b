"""Pricing a run without calling a model."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pytest_memorybench.core.provider import new_namespace, new_run_id
from pytest_memorybench.models import runtime
from pytest_memorybench.models.budget import Budget, Spend
from pytest_memorybench.providers.catalog import BUILT_IN
from pytest_memorybench.runs.filling import context_of
from pytest_memorybench.runs.handle import ProviderHandle
from pytest_memorybench.runs.measurer import Job
from pytest_memorybench.runs.registry import ProviderSpec, find_provider
from pytest_memorybench.runs.settings import Settings
from pytest_memorybench.scoring.retrieval import locate
from pytest_memorybench.scoring.tracing import Tracer

_FREE = {BUILT_IN[name] for name in ("bm25", "recent", "full-context", "dense", "mem0", "hybrid", "ebbinghaus")}


def is_free(spec: ProviderSpec) -> bool:
    """Whether the provider is known to call no model that costs money. Of a user's own, nothing is known."""
    remote = any(str(value).startswith(("openai:", "openai-compat:", "claude:")) for value in spec.options.values())
    return spec.target in _FREE and not remote and "llm" not in spec.options


def can_price_itself(spec: ProviderSpec) -> bool:
    """Whether all its paid calls can be listed without their replies. mem0 cannot start without its embedder."""
    if is_free(spec) or "python" in spec.options:
        return False
    local_embedder = not str(spec.options.get("embedder")).startswith("openai")
    return spec.target == BUILT_IN["dense"] or (spec.target == BUILT_IN["mem0"] and local_embedder)


def estimate(jobs: Iterable[Job], specs: Mapping[str, ProviderSpec], settings: Settings) -> list[Spend]:
    """What the answers and verdicts would cost. `bm25` supplies the contexts for a provider that is not free."""
    budget = Budget()
    stand_in = find_provider("bm25", replace(settings, providers={}))
    with runtime.using(replace(settings.runtime(budget), cost_limited=False)):
        for job in jobs:
            if job.examiner is not None and not job.unavailable:
                spec = specs[job.unit.provider]
                with runtime.charging(runtime.Account(*job.unit.subject, "ingest")):
                    _price(job, spec if is_free(spec) else stand_in, settings)
            if not job.unavailable and can_price_itself(specs[job.unit.provider]):
                _price_own_calls(job, specs[job.unit.provider], settings)
    return budget.totals()


def _price(job: Job, spec: ProviderSpec, settings: Settings) -> None:
    assert job.examiner is not None
    history = job.dataset.load(job.unit.history)
    tracer = Tracer(history.sessions)
    handle = ProviderHandle(spec.create, new_namespace(new_run_id()), settings.timeout)
    try:
        for session in history.sessions:
            handle.add(session)
        handle.ready()
        for question in history.questions:
            if question.id in job.questions:
                memories = handle.search(question.query, settings.k)[: settings.k]
                hits = [locate(question, memory, tracer) for memory in memories]
                job.examiner.estimate(question, *context_of(hits, tracer))
    finally:
        handle.close()


def _price_own_calls(job: Job, spec: ProviderSpec, settings: Settings) -> None:
    history = job.dataset.load(job.unit.history)
    handle = ProviderHandle(spec.create, new_namespace(new_run_id()), settings.timeout)
    with contextlib.closing(handle), runtime.charging(runtime.Account(*job.unit.subject, "ingest")):
        for session in history.sessions:
            handle.add(session)
        with contextlib.suppress(runtime.Estimated):
            handle.ready()
