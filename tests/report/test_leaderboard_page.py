"""The leaderboard in a real browser."""

import pytest

from pytest_memorybench.cli.main import main
from tests.report.building import NOT_FOUND, Search, answered, make_run
from tests.report.reading import lines

pytestmark = pytest.mark.needs("playwright")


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
