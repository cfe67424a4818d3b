from datetime import datetime, timedelta, timezone

import pytest

from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.core.provider import spoken
from pytest_memorybench.core.question import Question, ScoringRules
from pytest_memorybench.scoring.hits import EvidenceTurn, Hit, locate
from pytest_memorybench.scoring.ranks import outranks
from pytest_memorybench.scoring.retrieval import score_retrieval
from pytest_memorybench.scoring.tracing import Tracer

SAID = datetime(2024, 5, 8, 21, 30)
WORDS = "Guess what, Bo! I don't rent the 2 flats in Málaga any more."
TURNS = (
    Turn("1", "Bo", "user", "How is the house hunt going, Ana? Tell me everything that happened."),
    Turn("2", "Ana", "user", WORDS),
    Turn("3", "Bo", "user", "That must be a relief after all those years."),
)
TRACER = Tracer([Session("S", SAID, TURNS)])
WHOLE = f"Ana: {WORDS}"
INTACT = {"date_intact": 1, "speaker_intact": 1, "text_intact": 1, "words_kept": 1}


def quoting(source):
    return Memory("\n".join(spoken(TRACER.turns[turn][0]) for turn in TRACER.expand([source])), (source,))


def score(*memories, said=SAID, **fields):
    question = Question("q", "h", "c", "?", **{"evidence": ("2",), **fields})
    hits = [locate(question, memory, TRACER) for memory in memories]
    evidence = [EvidenceTurn(turn, spoken(TRACER.turns[turn][0]), said) for turn in question.evidence]
    return score_retrieval(question, ["S"], hits, 10, ScoringRules(), evidence)


def damaged(*memories, **fields):
    metrics = score(*memories, **fields)
    return {name for name in INTACT if metrics[name] != 1}


@pytest.mark.parametrize("sources", [("2",), ()])
@pytest.mark.parametrize(
    "text",
    [
        WHOLE,
        WHOLE.upper(),
        "ana guess what bo i dont rent the 2 flats in málaga any more",
        "Ana  Guess what  Bo  I don t rent the 2 flats in Ma\u0301laga any more ",
        WHOLE.replace("'", "’"),
        f"{WORDS} (Ana)",
        f"**Ana**\n{WORDS}",
        f'{{"text": "{WORDS}", "id": "0f8fad5b-d9cb-469f-a165-70867728950e", "speaker": "Ana"}}',
        "\n".join(map(spoken, TURNS)),
        " ".join(map(spoken, TURNS)),
        "\n".join(f"{turn.text} -- {turn.speaker}" for turn in TURNS),
    ],
)
def test_form_alone_is_no_damage(text, sources):
    sources = ("S",) if sources and "relief" in text else sources

    assert damaged(Memory(text, sources, SAID)) == set()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (WORDS, {"speaker_intact"}),
        (f"Bo: {WORDS}", {"speaker_intact"}),
        (f"Anabel: {WORDS}", {"speaker_intact"}),
        (WHOLE.replace("2", "3"), {"text_intact", "words_kept"}),
        (WHOLE.replace("flats in Málaga", "Málaga in flats"), {"text_intact"}),
        (WHOLE.encode().decode("latin-1"), {"text_intact", "words_kept"}),
        (WHOLE[:50], {"text_intact", "words_kept"}),
    ],
)
def test_changed_words_and_speakers_are_damage(text, expected):
    assert damaged(Memory(text, ("2",), SAID)) == expected


@pytest.mark.parametrize("text", [WHOLE.replace("don't ", ""), WHOLE[:30], ""])
def test_a_text_that_no_longer_says_the_turn_has_lost_it(text):
    assert score(Memory(text, ("2",), SAID))["recall@10"] == 0


@pytest.mark.parametrize("joint", ["\n", " "])
def test_speakers_that_are_swapped_within_a_session_are_damage(joint):
    text = joint.join(f"{'Ana' if turn.speaker == 'Bo' else 'Bo'}: {turn.text}" for turn in TURNS)

    assert damaged(Memory(text.replace("Ana?", "dear?"), ("S",), SAID)) == {"speaker_intact"}


def test_a_name_inside_the_turn_does_not_stand_for_its_speaker():
    turn = EvidenceTurn("2", "Ana: They call me Ana the brave.", None)
    question = Question("q", "h", "c", "?", evidence=("2",))
    hits = [Hit("Bo: They call me Ana the brave.", ("2",), evidence=("2",))]

    assert score_retrieval(question, [], hits, 10, ScoringRules(), [turn])["speaker_intact"] == 0


def test_a_turn_may_come_back_as_its_sentences():
    first, second = (Memory(f"Ana: {part}", ("2",), SAID) for part in WORDS.split("! "))

    assert damaged(second, first) == set()
    # Of guess, rent, 2, flats and Málaga, one is gone.
    assert score(second)["words_kept"] == pytest.approx(4 / 5)


@pytest.mark.parametrize(
    ("time", "note", "right"),
    [
        (SAID.replace(tzinfo=timezone.utc).astimezone(timezone(timedelta(hours=9))), "", True),
        (SAID - timedelta(hours=8), "", True),
        (datetime(2024, 5, 8), "", True),
        # The day in Tokyo.
        (datetime(2024, 5, 9), "", True),
        *(
            (None, day, True)
            for day in ("2024-05-08T21:30", "8 May 2024", "May 8th, 2024", "08.05.2024", "2024年5月8日")
        ),
        (None, "", False),
        (None, "18 May 2024", False),
        (None, "2023-05-08", False),
        (datetime(2024, 5, 7), "", False),
        (SAID + timedelta(days=1), "", False),
        (SAID.replace(year=2023), "8 May 2024", False),
    ],
)
def test_a_date_is_right_in_any_zone_or_form(time, note, right):
    assert score(Memory(f"{note} {WHOLE}", ("2",), time))["date_intact"] == right


def test_only_evidence_that_came_back_is_judged():
    assert not INTACT.keys() & score(Memory("Bo: Hello", ("1",), SAID)).keys()
    assert damaged(Memory(WHOLE, ("2",), SAID), evidence=("2", "3")) == set()
    assert "date_intact" not in score(Memory(WHOLE, ("2",)), said=None)


def test_a_paraphrase_without_sources_is_still_held_to_its_date():
    fact = "Ana stopped renting her 2 flats in Málaga."
    other = Memory("Bo asked about the house hunt.", time=SAID)

    assert damaged(other, Memory(fact, time=SAID)) == {"text_intact", "words_kept"}
    assert damaged(other, Memory(fact)) == {"date_intact", "text_intact", "words_kept"}


def test_a_rewording_with_another_date_is_misdated():
    later = SAID + timedelta(days=40)

    assert score(Memory("Guess: Ana will not rent 2 flats in Málaga.", time=later))["date_intact"] == 0


def test_to_outrank_is_to_come_back_above_the_other_or_without_it():
    ranks = [(1, 2), (3, None), (2, 1), (2, 2), (None, 1), (None, None)]

    assert [outranks(*pair) for pair in ranks] == [True, True, False, False, False, False]


@pytest.mark.parametrize(
    ("results", "expected"), [("1 2", 1), ("3 1", 1), ("2 1", 0), ("S", 0), ("3", 0), ("old new", 1), ("new old", 0)]
)
def test_an_outdated_fact_that_outranks_the_current_one(results, expected):
    facts = {"old": Memory("She lives in Graz"), "new": Memory("She left Graz for Tartu")}
    memories = [facts.get(result) or quoting(result) for result in results.split()]

    assert score(*memories, answer="Tartu", traps=("Graz",), stale_evidence=("1",))["stale_first"] == expected


def test_a_withdrawn_fact_must_not_come_back_at_all():
    withdrawn = {"evidence": (), "answerable": False, "stale_evidence": ("1",)}

    assert score(quoting("3"), quoting("1"), **withdrawn)["stale_first"] == 1
    assert score(quoting("3"), **withdrawn)["stale_first"] == 0


@pytest.mark.parametrize("grading", ["preference", "rubric", "checklist", "ordering"])
def test_a_rubric_is_not_looked_for_in_the_results(grading):
    memory, key = Memory(WHOLE, ("2",)), "flats in Málaga"

    assert score(memory, answer=key)["content_mrr"] == 1
    assert not [name for name in score(memory, answer=key, grading=grading) if name.startswith("content_")]


@pytest.mark.parametrize(
    ("said", "returned", "intact"),
    [
        ("3.5", "35", 0),
        ("3.5", "3 5", 0),
        ("3,5", "35", 0),
        (".5", "5", 0),
        ("1,234.50", "123450", 0),
        ("-5", "5", 0),
        ("\u22125", "5", 0),
        ("(-$20)", "20", 0),
        ("-3.5", "3.5", 0),
        ("-3.5!", "\u22123,5", 1),
        ("1,234.50", "1234.50", 1),
        ("1,000", "1000", 1),
        ("3-5", "3 5", 1),
        ("B-52", "B52", 1),
        ("1,2,3", "1 2 3", 1),
        ("8.5.2023", "8 5 2023", 1),
        ("- 5", "5", 1),
    ],
)
def test_a_number_needs_its_sign_and_its_point_and_no_other_mark(said, returned, intact):
    turn = Turn("1", "Ana", "user", f"The gauge in the cellar showed {said} this morning.")
    question = Question("q", "h", "c", "?", evidence=("1",))
    memory = Memory(f"Ana: the gauge in the cellar showed {returned} this morning", ("1",))
    hits = [locate(question, memory, Tracer([Session("S", None, (turn,))]))]
    metrics = score_retrieval(question, ["S"], hits, 10, ScoringRules(), [EvidenceTurn("1", spoken(turn))])
    assert (metrics["text_intact"], metrics["words_kept"]) == (intact, 1)
