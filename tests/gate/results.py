"""Small results, built by rule."""

from dataclasses import replace

from hypothesis import strategies as st

from pytest_memorybench.core.scored import DataHashes, Result, Scored
from pytest_memorybench.datasets.outline import digest_of
from pytest_memorybench.gate.decide import decide

RECALL = "recall@10"
TEST = "pass_rate:test_retrieval"
JUDGED = {"answerer": "local:small", "judge": "rules"}


def result(values, *, per_cluster=1, also=None, right=None, **fields):
    """Question i is `q00i`, has `values[i]` as its recall, and is temporal where i is even."""
    columns = {RECALL: values, **(also or {}), **({} if right is None else {"accuracy": right})}
    questions = [
        Scored(
            f"q{i:03}",
            f"history-{i % 3}",
            "single-hop" if i % 2 else "temporal",
            f"cluster-{i // per_cluster}",
            {metric: column[i] for metric, column in columns.items() if column[i] is not None},
        )
        for i in range(len(values))
    ]
    made = Result(
        dataset="tiny",
        provider="store",
        status="complete",
        questions=questions,
        gated=(RECALL, "accuracy", *(also or ())),
        retrieval={"data": "abc", "k": 30, "variant": None},
        answers=None if right is None else JUDGED,
        answer_metrics=frozenset({"accuracy"}),
    )
    return replace(made, **fields)


def hashed(run, questions=None, histories=None):
    """The run with hashes for its data. `questions` and `histories` give other hashes to some, by id."""
    hashes = DataHashes(
        {q.history: f"sessions of {q.history}" for q in run.questions} | (histories or {}),
        {q.id: f"text of {q.id}" for q in run.questions} | (questions or {}),
    )
    return replace(run, hashes=hashes, retrieval={**run.retrieval, "data": digest_of(vars(hashes))[:8]})


def losing(lost, n=100, to=0):
    return [to if i in lost else 1 for i in range(n)]


def selection(whole, start, stop):
    return replace(whole, questions=whole.questions[start:stop], partial=True)


def update(run, settings, **chosen):
    return decide(run, replace(settings, update=True, **chosen))


def outcome(verdict):
    return verdict.verdict, verdict.failed


def said(verdict):
    return "\n".join(verdict.messages)


def finding(verdict, name="overall", metric=RECALL):
    (found,) = [f for f in verdict.findings if (f.slice, f.metric) == (name, metric)]
    return found


shares = st.sampled_from([0.0, 1.0, 1 / 3, 2 / 3]) | st.floats(0, 1)
runs = st.lists(shares, min_size=2, max_size=30)
two_runs = st.lists(st.tuples(shares, shares), min_size=2, max_size=30).map(lambda rows: list(zip(*rows, strict=True)))
