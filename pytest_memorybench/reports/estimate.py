"""What `--mb-estimate` prints."""

from collections.abc import Iterator, Sequence

from pytest_memorybench.engine.estimate import can_price_itself, is_free, messages_to
from pytest_memorybench.engine.plan import Job
from pytest_memorybench.models.budget import Spend, total_cost
from pytest_memorybench.reports.layout import Block, Heading
from pytest_memorybench.reports.results import spending_table
from pytest_memorybench.support.wording import count


def estimate_blocks(jobs: Sequence[Job], spending: Sequence[Spend]) -> Iterator[Block]:
    for (dataset, provider), job in {job.unit.result_key: job for job in jobs}.items():
        yield Heading(f"{provider} on {dataset}: estimate")
        own = [spend for spend in spending if (spend.dataset, spend.provider) == (dataset, provider)]
        if job.unavailable:
            yield f"It would be skipped: {job.unavailable}"
            continue
        yield spending_table(own) if own else "No answerer or judge would call a model."
        if job.spec.is_agent:
            sessions, questions, tokens = messages_to(
                each for each in jobs if each.unit.result_key == (dataset, provider)
            )
            yield (
                f"{provider} is an agent, and was not run. It would be sent {count(sessions, 'session')} and "
                f"{count(questions)}, of about {count(tokens, 'token')}. That is a floor: its own prompts, tools, "
                "memories and replies come on top, and one message may take several model calls."
            )
        elif can_price_itself(job.spec):
            yield f"{provider}'s ingest is priced. Its searches were not made, so contexts are sized as bm25's."
        elif not is_free(job.spec):
            yield (
                f"{provider} was not run, since it may cost money itself. What it spends is not in this estimate, "
                "and contexts are sized as bm25's."
            )
    cost = total_cost(spending)
    total = "unknown, for want of a price" if cost is None else f"${cost:,.4f}"
    calls = f"{total}, for {sum(spend.calls for spend in spending):,} calls"
    if any(job.spec.is_agent for job in jobs if not job.unavailable):
        others = f" The others come to {calls}." if cost != 0 and spending else ""
        yield f"Estimated cost: unknown, since an agent's own calls cannot be priced beforehand.{others}"
        yield "No model was called. To learn the price, run one history with --mb-histories=1, under --mb-max-cost."
    elif cost == 0 and any(_may_spend_unseen(job) for job in jobs):
        # What a factory function or a fixture makes may be an agent.
        yield "Estimated cost: unknown, since the provider's own calls cannot be priced. No model was called."
    else:
        yield f"Estimated cost: {calls}. No model was called."
    yield "Each reply is priced at its longest, and a cached one is free."


def _may_spend_unseen(job: Job) -> bool:
    return not (job.unavailable or is_free(job.spec) or can_price_itself(job.spec))
