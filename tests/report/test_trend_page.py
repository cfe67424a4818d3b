"""The page of `memorybench trend`, in a browser."""

from pytest_memorybench.cli.main import main
from tests.trends.histories import History, without

SUBJECT = "</script><img src=x onerror=alert(1)>"


def test_the_page_draws_marks_slides_and_breaks(tmp_path, monkeypatch, visit):
    history = History(tmp_path, monkeypatch)
    commits = [history.accept(without(lost, deterministic=True), SUBJECT) for lost in (0, 2, 4, 6, 30)]
    for lost in (5, 6):
        history.accept(without(lost, retrieval={"data": "abc", "k": 10, "variant": None}))
    assert main(["trend", "--out=trend.html"]) == 0
    page = visit(tmp_path / "trend.html")
    lines = page.locator(".chart polyline").all()
    assert [len(line.get_attribute("points").split()) for line in lines] == [5, 2]
    assert page.locator(".chart .break").text_content() == "They differ in k (30 against 10)."
    assert page.locator(".chart .dot").text_content() == f"{commits[4][:7]}: 0.700\nregression, \u22120.240\n{SUBJECT}"
    assert page.locator(".chart .slide").count() == 1
    assert f"from {commits[1][:7]} to {commits[3][:7]}" in page.locator(".notice").inner_text()
    assert page.locator("tbody tr").count() == 7
    assert page.locator("img").count() == 0
