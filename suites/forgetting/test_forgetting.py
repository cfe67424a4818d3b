"""Which eviction policy loses least when memory is full? For LoCoMo, add --mb-data-option dataset=locomo."""


def test_every_tight_budget_forced_losses(forgetting):
    idle = [(arm.policy, arm.budget) for arm in forgetting.arms if arm.budget < 100 and not arm.turns_lost]
    assert not idle, "Nothing was dropped, so the run says nothing about forgetting."


def test_stores_stay_within_their_budgets(forgetting):
    assert not [(arm.policy, arm.budget, arm.fullest) for arm in forgetting.arms if arm.fullest > 1]


def test_the_oracle_is_a_ceiling_on_evidence_surviving(forgetting):
    for arm in forgetting.arms:
        ceiling = forgetting.arm("oracle", arm.budget).evidence_surviving
        assert arm.evidence_surviving <= ceiling + 1e-9, f"{arm.policy} at {arm.budget}%"


def test_the_provider_finds_something_when_nothing_is_dropped(forgetting):
    assert forgetting.arm("none", 100).scores["overall"][forgetting.headline].value > 0
