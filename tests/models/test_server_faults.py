import email.utils
import time
import traceback

import pytest

from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.models.chat import adaptations, chat_model
from tests.fake_openai import FakeOpenAI, Fault

KEY = "sk-planted-0123456789"


@pytest.fixture
def model(server, name):
    return chat_model(server.spec(name))


@pytest.mark.parametrize(
    ("fault", "billed"),
    [
        (Fault.rate_limit(), 1),
        (Fault.http(500), 1),
        (Fault(503, b"<html>Busy</html>"), 1),
        (Fault(body={"error": {"code": 429, "message": "Slow down"}}), 1),
        (Fault.dropped(), 1),
        (Fault.dropped("midway"), 3),
        (Fault(body=b"<html>Welcome</html>"), 3),
        (Fault(body=b"[" * 100_000), 3),
    ],
)
def test_a_passing_fault_is_waited_out(budget, server, model, fault, billed):
    server.script(fault, fault)
    assert model.complete("Hi").text == "OK"
    (spend,) = budget.totals()
    assert (spend.calls, spend.input_tokens) == (billed, 1 if billed == 1 else None)


def test_the_server_says_how_long_to_wait(server, model, pauses):
    in_five_minutes = email.utils.formatdate(time.time() + 300, usegmt=True)
    server.script(*map(Fault.rate_limit, (7, -1, "nan", in_five_minutes)), Fault(429, b"", {"retry-after-ms": 250}))
    model.complete("Hi")
    assert pauses == [7, 0, pytest.approx(1.75, abs=0.25), pytest.approx(270, abs=30), 0.25]


@pytest.mark.parametrize(("fault", "tries"), [(Fault.http(500, retry_after=None), 6), (Fault.rate_limit(None), 12)])
def test_waiting_is_bounded(budget, server, model, pauses, fault, tries):
    server.reply = lambda request: fault
    with pytest.raises(ModelError, match=f"HTTP {fault.status}"):
        model.complete("Hi")
    assert len(server.requests) == tries
    assert pauses[0] < pauses[-1] <= 30
    assert budget.stopped is None


class Recording(Budget):
    def settle(self, ticket, spend):
        self.stopped_before_settling = self.stopped is not None
        super().settle(ticket, spend)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault.quota(), "quota is spent"),
        (Fault.http(402), "quota is spent"),
        (Fault.bad_key(), "Check OPENAI_COMPAT_API_KEY"),
        (Fault.http(400, "API key not valid."), "refused the key"),
        (Fault.http(404), "does not serve this model"),
        (Fault(307, b"", {"Location": "/v2/chat/completions"}), "base URL"),
    ],
)
def test_a_final_refusal_stops_the_run(run, server, model, fault, cause):
    budget = run(Recording())
    server.script(fault)
    for prompt in ("One", "Two"):
        with pytest.raises(RunStopped, match=cause):
            model.complete(prompt)
    assert budget.stopped_before_settling
    assert len(server.requests) == 1
    assert budget.totals() == []


def test_a_wait_of_hours_stops_the_run(server, model, pauses):
    server.script(Fault.rate_limit(7200))
    with pytest.raises(RunStopped, match="7200 s"):
        model.complete("Hi")
    assert pauses == []


def test_a_server_that_went_away_stops_the_run():
    with FakeOpenAI() as gone:
        model = chat_model(gone.spec())
        model.complete("One")
    with pytest.raises(RunStopped, match="cannot connect"):
        model.complete("Two")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault.http(400, "Too long.", code="context_length_exceeded"), r"context_window under \[tool.memorybench"),
        (Fault.http(400, "max_tokens is above 100."), "above 100"),
        (Fault.http(403, "Flagged by moderation."), "moderation"),
        (Fault(text="x" * (5 << 20)), "limit of 4 MiB"),
        (Fault(500, b"x" * (2 << 20)), "limit of 1 MiB"),
    ],
)
def test_one_refused_request_is_an_error_and_the_run_goes_on(run, server, model, fault, message):
    run(Budget(concurrency=1))
    server.script(fault)
    with pytest.raises(ModelError, match=message):
        model.complete("Hi")
    assert model.complete("Hi").text == "OK"
    assert len(server.requests) == 2


def test_refused_parameters_are_adapted_once_and_recorded(server, model, monkeypatch):
    def strict(request):
        for parameter in {"max_tokens", "temperature"} & set(request.body):
            return Fault.http(400, "Unsupported parameter.", param=parameter)
        return "OK"

    server.reply = strict
    model.complete("One")
    model.complete("Two", max_tokens=9)
    assert len(server.requests) == 4
    assert server.requests[-1].body["max_completion_tokens"] == 9
    expected = ["max_completion_tokens in place of max_tokens", "the model's own temperature"]
    assert adaptations(server.spec(model.name)) == expected
    monkeypatch.setattr("pytest_memorybench.models.chat._models", {})
    assert chat_model(server.spec(model.name)).complete("One").cached
    assert adaptations(server.spec(model.name)) == expected


def test_a_server_that_refuses_both_limits_is_an_error(server, model):
    server.reply = lambda request: Fault.http(400, "Unknown: max_tokens, max_completion_tokens, temperature.")
    with pytest.raises(ModelError, match="refused"):
        model.complete("Hi")
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("words", "read", "cut"),
    [(9000, 3000, True), (4500, 4096, True), (4000, 4096, False), (4500, 4200, False), (4500, 10, False)],
)
def test_a_prompt_that_the_server_cut_is_an_error(budget, server, model, words, read, cut):
    server.script(Fault(body={"choices": [{"message": {"content": "OK"}}], "usage": {"prompt_tokens": read}}))
    if cut:
        with pytest.raises(ModelError, match="cut the prompt"):
            model.complete("word " * words)
    else:
        assert model.complete("word " * words).text == "OK"
    assert budget.totals()[0].input_tokens == read


def test_what_is_meant_for_openai_goes_to_no_other_server(monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}")
    with FakeOpenAI() as server:
        chat_model(server.spec()).complete("One")
        monkeypatch.setenv("OPENAI_COMPAT_API_KEY", "its-own-key")
        chat_model(server.spec()).complete("Two")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        chat_model("openai:fake").complete("Three")
    sent = [request.headers.get("authorization") for request in server.requests]
    assert sent == [None, "Bearer its-own-key", f"Bearer {KEY}"]
    assert KEY not in str(server.requests[:2])
    assert server.requests[2].body["max_completion_tokens"] == 256


@pytest.mark.parametrize("place", ["variable", "login", "query"])
def test_a_key_reaches_the_server_but_no_error_or_log(server, name, monkeypatch, caplog, place):
    caplog.set_level("DEBUG")
    key, spec = f"{KEY}-{place}", server.spec(name)
    if place == "variable":
        monkeypatch.setenv("OPENAI_COMPAT_API_KEY", key)
    spec = {"login": spec.replace("://", f"://ana:{key}@"), "query": f"{spec}?key={key}"}.get(place, spec)
    chat_model(spec).complete("One")
    server.reply = lambda request: Fault.http(401, f"{request.path} {request.headers.get('authorization')} {key}")
    with pytest.raises(RunStopped) as stopped:
        chat_model(spec).complete("Hi")
    request = server.requests[-1]
    credential = request.path.partition("?key=")[2] or request.headers["authorization"].split()[1]
    shown = "".join(traceback.format_exception(stopped.value)) + caplog.text
    assert key not in shown
    assert credential not in shown
