from dataclasses import replace
from xml.etree import ElementTree

import pytest

from pytest_memorybench.reports.layout import as_markdown
from pytest_memorybench.studies.efficiency import Usage, prefix, study_efficiency
from pytest_memorybench.studies.reports import lines
from pytest_memorybench.studies.reports.efficiency import efficiency_blocks
from pytest_memorybench.studies.reports.files import model_notes
from pytest_memorybench.support.errors import UsageError
from tests.fake_openai import FakeOpenAI
from tests.studies.conftest import boxes

BOXES, METERED = "tests.studies.stores:Boxes", "tests.studies.stores:Metered"
PRICES = {"models": {"big": {"input-price": 2, "output-price": 10}}}


def test_a_prefix_asks_only_what_it_holds_all_the_evidence_for():
    history = boxes("a")
    first = history.questions[0]
    others = replace(first, evidence=("t0", "t3")), replace(first, evidence=()), replace(first, in_overall=False)
    history = replace(history, questions=(*history.questions, *others))
    assert [question.id for question in prefix(history, 3).questions] == ["a-q0", "a-q1", "a-q2"]
    assert len(prefix(history, 5).questions) == 6
    assert prefix(history, 30) is None


def test_tokens_and_stale_tokens(study):
    done = study(study_efficiency, provider=[BOXES], option=["first=true"])
    assert [(p.sessions, p.histories, p.questions) for p in done.points] == [(n, 2, 2 * n) for n in (3, 5, 10, 20)]
    three, twenty = done.points[0], done.points[-1]
    # One turn for the first question, and two for the others. The whole has a date above each, and blank lines between.
    assert three.provider.context_tokens == pytest.approx((10 + 20 + 20) / 3)
    assert three.whole.context_tokens == (3 * (19 + 40) + 2 * 2) / 4
    assert "stale_tokens" not in three.provider.scores
    for side in (twenty.provider, twenty.whole):
        assert (side.scores["stale_tokens"].value, side.scores["stale_tokens"].n) == (10, 2)
        assert side.scores["recall@30"].value == 1
    assert study(study_efficiency, provider=[BOXES]).points[-1].provider.scores["stale_tokens"].value == 0


def test_calls_and_cost_come_from_usage_and_the_prices(study):
    five = study(study_efficiency, table=PRICES, provider=[METERED]).points[1]
    call = (1000 * 2 + 100 * 10) / 1e6
    assert five.provider.ingest == Usage(5, pytest.approx(5 * call))
    assert five.provider.search == Usage(1, pytest.approx(call))
    assert five.provider.reading_cost == pytest.approx(10 * 2 / 1e6)
    assert five.whole.ingest == five.whole.search == Usage(0, 0)


def test_what_is_not_known_is_not_zero(study):
    unpriced = study(study_efficiency, provider=[METERED]).points[0].provider
    assert (unpriced.ingest, unpriced.reading_cost) == (Usage(3, None), None)
    silent = study(study_efficiency, table=PRICES, provider=[BOXES])
    assert silent.points[0].provider.ingest == Usage(None, None)
    assert "unknown" in as_markdown(efficiency_blocks(silent))
    assert study(study_efficiency, provider=["tests.studies.stores:TokensOnly"]).points[0].provider.ingest.calls is None
    assert study(study_efficiency, provider=["recent"]).points[0].provider.ingest == Usage(0, 0)


def test_a_longer_prefix_is_not_served_from_the_shorter_one_s_cache(study):
    short = [replace(history := boxes("a"), sessions=history.sessions[:5])]
    with FakeOpenAI(reply="NONE") as server:
        options = [f"llm={server.spec('big')}", f"embedder={server.spec('small')}"]
        done = study(study_efficiency, short, provider=["facts"], option=options)
        assert len(server.chats) == 3 + 5
        counted = sum(p.provider.ingest.calls + p.provider.search.calls * p.questions for p in done.points)
        assert counted == pytest.approx(len(server.requests))


def test_the_study_s_own_calls_and_a_method_s_fallbacks_are_told(study):
    def notes(bench, spec):
        study_efficiency(bench, spec)
        return list(model_notes(bench.spending(), bench.counters))

    short = [replace(history := boxes("a"), sessions=history.sessions[:3])]
    with FakeOpenAI(reply="Nice weather.") as server:
        options = [f"llm={server.spec('big')}", f"embedder={server.spec('small')}"]
        assert study(notes, short, provider=["facts"], option=options) == [
            f"The whole study made {len(server.requests)} model calls, which cost an unknown amount.",
            "Warning: 3 of the method's 3 model steps fell back.",
        ]


def test_with_a_model_accuracy_leads_and_its_price_is_the_reader_s(study):
    short = [replace(history := boxes("a"), sessions=history.sessions[:3])]
    table = {"models": {**PRICES["models"], "reader": {"input-price": 5, "output-price": 5}}}
    with FakeOpenAI(reply="thing01") as server:
        done = study(study_efficiency, short, table, provider=[BOXES], answerer=server.spec("reader"))
    assert (done.quality[0], done.reader) == ("accuracy", "reader")
    assert done.points[0].provider.scores["accuracy"].value == pytest.approx(1 / 3)
    assert done.points[0].provider.reading_cost == pytest.approx(10 * 5 / 1e6)


def test_results_without_sources_score_as_those_with_them(study):
    cited, plain = (study(study_efficiency, provider=[BOXES], option=chosen) for chosen in ([], ["cites=nothing"]))
    assert "recall@30" in plain.points[-1].provider.scores and plain.points == cited.points


def test_histories_of_two_sessions_are_refused(study):
    with pytest.raises(UsageError, match="first 3 to 30 sessions"):
        study(study_efficiency, [replace(history := boxes("a"), sessions=history.sessions[:2])])


def test_a_plot_is_to_scale_and_its_names_stay_text():
    name = "</text><script>\x00"
    chart = lines.line_chart(name, "x", [lines.Panel(name, {name: {5: 0.25, 10: 1.0}})], {name: lines.Pen(lines.RED)})
    drawn = list(ElementTree.fromstring(chart).iter())
    assert not [each for each in drawn if each.tag.endswith("script")]
    # The plot's area is 230 by 200, from (56, 62).
    assert [each.get("points") for each in drawn if each.tag.endswith("polyline")] == ["171.0,212.0 286.0,62.0"]
