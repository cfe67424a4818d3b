"""Checks that `forget` deletes one turn: all of it, and nothing else."""

from pytest_memorybench.conformance.facts import FACTS, history
from pytest_memorybench.conformance.sandbox import Sandbox
from pytest_memorybench.conformance.trials import DoesNotApply, Violation
from pytest_memorybench.scoring.tracing import Tracer


def forgets_one_turn(sandbox: Sandbox, turns: int, other_namespace: int) -> None:
    store = sandbox.new()
    if not store.handle.abilities.forget:
        raise DoesNotApply("it has no forget()")
    sessions = history(1, turns)
    # The other namespace holds the same turns under the same ids.
    bystanders = [sandbox.new().fill(sessions)] if other_namespace else []
    store.fill(sessions)
    fact, turn = FACTS[0], sessions[0].turns[0].id
    if not fact.is_in(store.search(fact.question)):
        raise DoesNotApply(f"it does not find {fact.name!r} even before it is forgotten")
    others = [(store, other) for other in FACTS[1:turns]] + [(bystander, fact) for bystander in bystanders]
    found_before = [(holder, other) for holder, other in others if other.is_in(holder.search(other.question))]

    store.forget(turn)
    memories = store.search(fact.question)
    if fact.is_in(memories):
        raise Violation(f"{fact.name!r} still comes back.")
    if any(turn in Tracer(sessions).real(memory.sources) for memory in memories):
        raise Violation(f"A result still names {turn} as a source.")
    for holder, other in found_before:
        if not other.is_in(holder.search(other.question)):
            raise Violation(f"{other.name!r} is gone too{'' if holder is store else ', from the other namespace'}.")
