import math

import pytest

from pytest_memorybench.core.question import ScoringRules
from pytest_memorybench.scoring.answers import hotpotqa_f1, locomo_f1, overlap_metrics
from pytest_memorybench.scoring.judges.ordering import grade_order, listed_events
from tests.answers.conftest import ask


@pytest.mark.parametrize(
    ("reply", "gold", "category", "expected"),
    [
        ("She was painting sunsets", "painted a sunset", "single-hop", 2 / 3),
        ("salt and pepper", "Salt, pepper", "single-hop", 1),
        ("tea tea tea", "tea", "single-hop", 1 / 2),
        ("well-known", "well known", "single-hop", 0),
        # NLTK's Porter has these as special cases; the original algorithm gives "dy" and "ski".
        ("dying skies", "die sky", "temporal", 1),
        ("yes", "Yes; she likes hiking", "open-domain", 1),
        ("yes", "Yes; she likes hiking", "single-hop", 2 / 5),
        ("kites, red boats, maps", "boats, kites, drums", "multi-hop", (2 / 3 + 1 + 0) / 3),
        ("", "boats", "multi-hop", 0),
        ("That is NOT mentioned.", "", "adversarial", 1),
        ("No information available", "", "adversarial", 1),
        ("I don't know", "", "adversarial", 0),
    ],
)
def test_locomo_f1(reply, gold, category, expected):
    assert locomo_f1(reply, gold, category) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("reply", "gold", "expected"),
    [
        ("The Old Mill.", "old mill", 1),
        ("mills", "mill", 0),
        ("salt and pepper", "salt pepper", 4 / 5),
        ("Yes, it is", "yes", 0),
        ("no", "no man's land", 0),
        ("Yes.", "yes", 1),
    ],
)
def test_hotpotqa_f1(reply, gold, expected):
    assert hotpotqa_f1(reply, gold) == pytest.approx(expected)


def test_the_plain_metrics_differ_in_repeats_and_length():
    metrics = overlap_metrics(ask(answer="the red fox ran far away"), "Red, red fox!", ScoringRules())
    expected = {"token_f1": 1 / 2, "set_f1": 4 / 7, "bleu1": 2 / 3 * math.exp(1 - 5 / 3), "exact_match": 0}
    assert metrics == pytest.approx(expected)


def test_metrics_that_do_not_apply_are_absent():
    assert overlap_metrics(ask(grading="preference"), "Oslo", ScoringRules()) == {}
    assert overlap_metrics(ask(answerable=False), "Oslo", ScoringRules()) == {}
    assert overlap_metrics(ask(answerable=False), "Not mentioned", ScoringRules(f1="locomo")) == {"f1": 1}


@pytest.mark.parametrize(
    ("matches", "tau"),
    [
        ([0, 1, 2], 1),
        ([2, 1, 0], -1),
        ([1, 0, 2], 1 / 3),
        # Ranks (1, 2, 3) against (2, 2, 1): two discordant pairs and a tie.
        ([2], -2 / math.sqrt(3 * 2)),
        # A stray line first: three concordant pairs, three discordant.
        ([None, 0, 1, 2], 0),
        # An event named again is a stray line: only its pair with the last event is discordant.
        ([0, 1, 0, 2], 4 / 6),
    ],
)
def test_an_order_scores_kendalls_tau_b(matches, tau):
    assert grade_order(3, matches).score == pytest.approx((tau + 1) / 2)


@pytest.mark.parametrize("reply", ["a, b\n\nc", "1. a, b 2. c", "a, b; c", "a, b -> c"])
def test_events_are_split_at_the_strongest_separator(reply):
    assert listed_events(reply) == ["a, b", "c"]
