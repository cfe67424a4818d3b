"""What does a memory save over carrying the whole history? For LoCoMo, add --mb-data-option dataset=locomo."""


def test_the_whole_history_grows(efficiency):
    shortest, longest = efficiency.points[0], efficiency.points[-1]
    assert longest.whole.context_tokens > shortest.whole.context_tokens, "It takes two lengths to show a trend."


def test_the_provider_sends_less_than_the_whole_history(efficiency):
    longest = efficiency.points[-1]
    assert longest.provider.context_tokens < longest.whole.context_tokens


def test_the_saving_is_not_from_finding_nothing(efficiency):
    assert efficiency.points[-1].provider.scores[efficiency.quality[0]].value > 0
