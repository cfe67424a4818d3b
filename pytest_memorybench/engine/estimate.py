"""Pricing a run without calling a model."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.steps import Add, Ask, steps_of
from pytest_memorybench.engine.agents import transcript_of
from pytest_memorybench.engine.plan import Job
from pytest_memorybench.engine.row_builder import context_of
from pytest_memorybench.engine.workbench import Workbench
from pytest_memorybench.hosting.registry import ProviderSpec, find_provider
from pytest_memorybench.models import runtime
from pytest_memorybench.providers.catalog import BUILT_IN
from pytest_memorybench.scoring.official import posed
from pytest_memorybench.scoring.retrieval import CHARS_PER_TOKEN
from pytest_memorybench.scoring.tracing import Tracer

_BASELINES = ("bm25", "dense", "none", "recent", "full-context")
_FREE = {BUILT_IN[name] for name in (*_BASELINES, "mem0", "hybrid", "hybrid-2", "ebbinghaus")}


def is_free(spec: ProviderSpec) -> bool:
    """Whether the provider is known to call no model that costs money. Of a user's own, nothing is known."""
    remote = any(str(value).startswith(("openai:", "openai-compat:", "claude:")) for value in spec.options.values())
    return spec.target in _FREE and not remote and not spec.options.keys() & {"llm", "config"}


def can_price_itself(spec: ProviderSpec) -> bool:
    """Whether a provider's own paid calls can all be listed without their replies."""
    if is_free(spec) or "python" in spec.options:
        return False
    return spec.target in (BUILT_IN["dense"], BUILT_IN["mem0"])


def messages_to(jobs: Iterable[Job]) -> tuple[int, int, int]:
    """How many sessions and questions an agent would be sent in these jobs, and about how many tokens they have."""
    sessions, questions, chars = 0, 0, 0
    for job in jobs:
        steps = steps_of(job.dataset.load(job.unit.history))
        asks = [
            place for place, step in enumerate(steps) if isinstance(step, Ask) and step.question.id in job.questions
        ]
        told = [transcript_of(step.session) for step in steps[: max(asks, default=0)] if isinstance(step, Add)]
        asked = [posed(step.question).text for place in asks if isinstance(step := steps[place], Ask)]
        sessions, questions, chars = sessions + len(told), questions + len(asked), chars + sum(map(len, told + asked))
    return sessions, questions, chars // CHARS_PER_TOKEN


def estimate(jobs: Iterable[Job], settings: Settings, pricing: runtime.Runtime) -> None:
    """Charge what the jobs would cost to `pricing`. `bm25` supplies the contexts for a provider that is not free."""
    stand_in = find_provider("bm25", settings.changed(providers={}))
    with Workbench(settings, pricing) as bench:
        for job in (job for job in jobs if not job.unavailable):
            history = job.dataset.load(job.unit.history)
            if job.grader is not None:
                spec = job.spec if is_free(job.spec) else replace(stand_in, name=job.spec.name)
                asked = replace(history, questions=tuple(q for q in history.questions if q.id in job.questions))
                tracer = Tracer(history.sessions)
                for question, row in zip(asked.questions, bench.measure(spec, job.dataset, asked), strict=True):
                    with runtime.charging(runtime.Account(*job.unit.result_key, "answer")):
                        job.grader.estimate(question, *context_of(row.hits, tracer))
            if can_price_itself(job.spec):
                with bench.opened(job.spec, history.id, job.unit.dataset) as provider, suppress(runtime.Estimated):
                    list(provider.walk([Add(session) for session in history.sessions], to_the_end=True))
