"""The leaderboard in a real browser."""

import pytest

from pytest_memorybench.cli.main import main
from tests.report.building import NOT_FOUND, Search, answered, make_run
from tests.report.reading import lines

pytestmark = pytest.mark.needs("playwright")
SCENARIOS = """
import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="recall")

def scenario(street):
    def test(agent_memory):
        agent_memory.say(f"I live on {street} Street.")
        assert agent_memory.recall("Where do I live?").has(street)
    return test

for street in ("Elm", "Oak", "Ash", "Yew", "Fir", "Bay", "Lime", "Pine"):
    globals()[f"test_{street}"] = scenario(street)

def test_forgetting(agent_memory):
    agent_memory.forget(agent_memory.say("I live on Elm Street."))
    assert not agent_memory.recall("Where do I live?").has("Elm")
"""


@pytest.fixture
def board(tmp_path, visit):
    """Publishes runs, each given as its provider, its searches and its details, and opens their leaderboard."""

    def open_board(*entries):
        for number, (provider, searches, details) in enumerate(entries):
            run = make_run(tmp_path / str(number), searches, provider=provider, **details)
            assert main(["publish", str(run), f"--out={tmp_path / 'board' / f'{number}.zip'}"]) == 0
        assert main(["leaderboard", str(tmp_path / "board")]) == 0
        return visit(tmp_path / "board" / "leaderboard.html")

    return open_board


def finding(found):
    return [Search()] * found + [Search(NOT_FOUND)] * (8 - found)


def test_a_tie_across_ranks_is_explained_and_no_column_is_cut_off(board):
    # Four questions can fall together by chance (p = 2 / 16), and eight cannot (2 / 256).
    names = [f"{name}+unit=session+rerank=false+neighbours=12" for name in ("sharp", "half", "blind")]
    options = {"options": {"llm": "openai:some-long-model-name-2025-01-01", "embedder": "local:another-long-name"}}
    tab = board(*((name, finding(found), options) for name, found in zip(names, (8, 4, 0), strict=True)))
    sharp, half, blind = names
    assert lines(tab, "div:first-of-type td:first-child") == ["1=", "1=", "3"]
    assert f"{blind} is tied with {half}, but ranks lower, since {sharp} clearly beats it." in lines(tab, "p")
    assert set(tab.locator("div").evaluate_all("boxes => boxes.map(box => box.scrollWidth - box.clientWidth)")) == {0}


def test_no_two_tables_have_the_same_heading(board):
    tab = board(
        ("one", [Search(category="update")] * 8, {"seed": 1}),
        ("two", [Search(category="multi-hop")] * 8, {"seed": 2}),
        ("deep", finding(8), {"k": 30}),
        ("plain", finding(8), {}),
        ("rekeyed", [Search(category="temporal")] * 8, {}),
    )
    assert lines(tab, "h2")[:-1] == [
        "recall@10 on notes, a selection of 8 of 16 questions (seed 1)",
        "recall@10 on notes, a selection of 8 of 16 questions (seed 2)",
        "recall@10 on notes (k 30)",
        "recall@10 on notes (k 10), on the questions of plain",
        "recall@10 on notes (k 10), on the questions of rekeyed",
    ]


def test_accuracy_has_a_table_for_each_judge_and_a_contaminated_result_has_none(board):
    def judged(name, judge, **details):
        return name, [answered(True)] * 8, {"answers": {"judge": judge}, **details}

    leaky = judged("leaky", "kind", contamination=["A result for h0 holds a passage of h1."])
    tab = board(judged("a", "kind"), judged("b", "stern"), judged("c", "kind"), leaky)
    tables = {title: lines(tab, f'h2:text-is("{title}") + p + div td:nth-child(2)') for title in lines(tab, "h2")[:3]}
    assert tables == {
        "recall@10 on notes": ["a", "b", "c"],
        "accuracy on notes (judge kind)": ["a", "c"],
        "accuracy on notes (judge stern)": ["b"],
    }
    assert lines(tab, 'h2:text-is("Not ranked") + div td')[1].startswith("leaky on notes is contaminated")


def test_scenarios_are_ranked_on_those_that_every_result_ran(project, visit):
    project.write("test_suite.py", SCENARIOS)
    run = project.pytest("--provider=bm25,none,stores.py:Store")
    assert main(["publish", str(run.folder), f"--out={project.root / 'board' / 'all.zip'}"]) == 0
    assert main(["leaderboard", str(project.root / "board")]) == 0
    tab = visit(project.root / "board" / "leaderboard.html")
    assert lines(tab, "h2") == ["pass_rate:scenario on behaviour", "Where the results come from"]
    rows = [lines(row, "td") for row in tab.locator("div:first-of-type tbody tr").all()]
    assert [(*row[:3], row[4]) for row in rows] == [
        ("1", "bm25", "1.000", "8"),
        ("2=", "none", "0.000", "8"),
        ("2=", "stores.py:Store", "0.000", "8"),
    ]
    assert "Left out: 1 scenario that some of these results skipped." in lines(tab, "p")
    assert {row[-1] for row in rows} == {"outcomes not recomputed"}


def test_a_table_names_only_conditions_that_bear_on_it(board):
    def imported(name, k):
        search = answered(True)
        search.row |= {"retrieved": None, "tracing": None, "tests": {}, "metrics": {"accuracy": 1.0}}
        return name, [search] * 8, {"k": k, "answers": {"judge": "kind", "answerer": "external"}}

    own = {"answers": {"judge": "kind", "answerer": "model", "window": None}}
    tab = board(imported("a", 30), imported("b", 200), ("c", [answered(True, accuracy_without_memory=0.25)] * 8, own))
    assert lines(tab, "h2 + p") == [
        "data aaaaaaaaaaaa, judge kind, answerer external.",
        "k 10, data aaaaaaaaaaaa.",
        "k 10, data aaaaaaaaaaaa, judge kind, answerer model.",
    ]
    assert lines(tab, "div:first-of-type td:nth-child(2)") == ["a", "b"]
    own_row = dict(zip(lines(tab, "div:nth-of-type(3) th"), lines(tab, "div:nth-of-type(3) td"), strict=True))
    assert (own_row["accuracy"], own_row["accuracy_without_memory"]) == ("1.000", "0.250")
