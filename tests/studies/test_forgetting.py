from dataclasses import replace

import pytest

from pytest_memorybench import Session
from pytest_memorybench.core.errors import ProviderError, RunStopped
from pytest_memorybench.reports.layout import as_markdown
from pytest_memorybench.scoring.aggregate import Score
from pytest_memorybench.studies.forgetting import Arm, Forgetting, study_forgetting
from pytest_memorybench.studies.reports.forgetting import forgetting_blocks, verdict
from pytest_memorybench.support.errors import UsageError
from tests.fake_openai import FakeOpenAI
from tests.studies.conftest import boxes

BOXES = "tests.studies.stores:Boxes"


def values(arm):
    return {name: score.value for name, score in (arm.scores["overall"] | arm.stale).items()}


def test_each_miss_has_its_cause(study):
    done = study(study_forgetting, provider=[BOXES], option=["first=true"])
    found = {"recall@10": 0.25, "content_hit@10": 0.25, "evidence_surviving": 0.25, "not_retrieved": 0}
    assert values(done.arm("none", 25)) == found | {
        "never_stored": 0.75, "evicted": 0, "stale_surviving": 1, "stale_hit@10": 1,
    }  # fmt: skip
    assert values(done.arm("fifo", 25)) == found | {
        "never_stored": 0, "evicted": 0.75, "stale_surviving": 0, "stale_hit@10": 0,
    }  # fmt: skip
    assert done.arm("fifo", 25).losses == {"oldest": {"turns": 30, "evidence": 30, "stale": 2}}
    assert (done.arm("fifo", 25).fullest, done.arm("fifo", 100).turns_lost) == (1, 0)
    assert "No model answered. stale_hit@10 stands in" in as_markdown(forgetting_blocks(done))


def test_gains_are_paired_over_the_same_questions(study):
    recent = [replace(history, questions=history.questions[15:]) for history in (boxes("a"), boxes("b"))]
    done = study(study_forgetting, recent, provider=[BOXES])
    fifo, none, random = (done.arm(policy, 25) for policy in ("fifo", "none", "random"))
    assert (values(fifo)["recall@10"], values(none)["recall@10"]) == (1, 0)
    assert fifo.gain_over_random.value == pytest.approx(1 - values(random)["recall@10"])
    assert none.cause_aware_gain.value == values(done.arm("cause-aware", 25))["recall@10"]
    assert fifo.gain_over_random.n == 10


def test_only_the_oracle_depends_on_the_questions(study):
    history = boxes("a")
    early, late = (
        study(study_forgetting, [replace(history, questions=history.questions[part])], provider=[BOXES])
        for part in (slice(2), slice(18, 20))
    )
    whole = study(study_forgetting, [history], provider=[BOXES])
    assert early.arm("oracle", 10).evidence_surviving == late.arm("oracle", 10).evidence_surviving == 1
    for arm in whole.arms:
        if arm.policy != "oracle":
            for other in (early, late):
                causes = {cause: counts["turns"] for cause, counts in other.arm(arm.policy, arm.budget).losses.items()}
                assert causes == {cause: counts["turns"] for cause, counts in arm.losses.items()}
    # The turns are of one size, so a policy that cannot see the questions has room for one pair at the most.
    for policy in {arm.policy for arm in whole.arms} - {"oracle"}:
        assert early.arm(policy, 10).evidence_surviving + late.arm(policy, 10).evidence_surviving <= 1


def test_a_turn_that_repeats_a_question_is_no_practice_query(study):
    history = boxes("a")
    rehearsal = Session("s20", None, (replace(history.sessions[0].turns[0], id="t20", text="So, WHAT is in box03?"),))
    done = study(study_forgetting, [replace(history, sessions=(*history.sessions, rehearsal))], provider=[BOXES])
    assert done.practice_queries == 20


def test_citing_a_session_does_not_bring_back_its_evicted_turns(study):
    history = boxes("a")
    turns = tuple(turn for session in history.sessions for turn in session.turns)
    one = replace(history, sessions=(Session("all", None, turns),))
    done = study(study_forgetting, [one], provider=[BOXES], option=["cites=sessions", "first=true"])
    assert values(done.arm("fifo", 25))["recall@10"] == 0.25


def test_results_without_sources_have_a_recall(study):
    done = study(study_forgetting, provider=[BOXES], option=["cites=nothing"])
    assert (done.headline, values(done.arm("fifo", 50))["recall@10"]) == ("recall@10", 0.5)


def test_with_a_model_stale_answers_are_counted_and_its_calls_are_capped(study):
    last = [replace(history := boxes("a"), questions=history.questions[-1:])]
    with FakeOpenAI(reply=lambda request: "thing00" if "thing00" in request.prompt else "thing19") as server:
        flags = {"provider": [BOXES], "option": ["first=true"], "answerer": server.spec()}
        with pytest.raises(RunStopped, match="limit of 1 model calls"):
            study(study_forgetting, last, max_calls="1", **flags)
        assert len(server.chats) == 1
        done = study(study_forgetting, last, **flags)
    assert done.headline == "accuracy"
    scores = [values(done.arm("fifo", budget)) for budget in (100, 50)]
    assert [(each["accuracy"], each["stale_answer"], each["misanswered"]) for each in scores] == [(0, 1, 1), (1, 0, 0)]


def test_an_error_is_never_a_score(study):
    with pytest.raises(ProviderError, match="the store is down"):
        study(study_forgetting, provider=[BOXES], option=["fails=true"])


def test_data_without_evidence_is_refused(study):
    history = boxes("a")
    with pytest.raises(UsageError, match="marks no turns as evidence"):
        study(study_forgetting, [replace(history, questions=(replace(history.questions[0], evidence=()),))])


@pytest.mark.parametrize(
    ("against_lru", "said"),
    [
        (Score(0.05, 0.01, 0.09, 9), "cause-aware wins. Against the best other, lru: +0.050 (+0.010 to +0.090)."),
        (Score(0.05, 0.0, 0.1, 9), "cause-aware ties with lru."),
        (Score(-0.05, -0.09, -0.01, 9), "cause-aware loses to lru."),
        (Score(0.05, None, None, 9), "it takes two histories"),
    ],
)
def test_the_verdict_goes_by_the_intervals_and_leaves_the_oracle_out(against_lru, said):
    gains = {"fifo": Score(0.2, 0.1, 0.3, 9), "lru": against_lru, "oracle": Score(-0.5, -0.6, -0.4, 9)}
    arms = [Arm(policy, 50, cause_aware_gain=gain) for policy, gain in gains.items()]
    assert said in verdict(Forgetting({}, "recall@10", 0, arms), 50)
