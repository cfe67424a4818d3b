import email.utils
import threading
import time
import traceback

import pytest

from pytest_memorybench.core.errors import ModelError, RunStopped
from pytest_memorybench.models import waiting
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.models.chat import chat_model
from tests.fake_openai import FakeOpenAI, Fault

KEY = "sk-planted-0123456789"


@pytest.fixture
def model(run, server, name):
    return chat_model(server.spec(name), run.runtime)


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
def test_a_final_refusal_stops_the_run(run, server, fault, cause, name):
    budget = run(Recording())
    model = chat_model(server.spec(name), run.runtime)
    server.script(fault)
    for prompt in ("One", "Two"):
        with pytest.raises(RunStopped, match=cause):
            model.complete(prompt)
    assert budget.stopped_before_settling
    assert len(server.requests) == 1
    assert budget.totals() == []


def test_a_rate_limit_that_is_coded_as_a_spent_quota_is_waited_out(budget, server, model):
    server.script(Fault.http(429, "You passed your quota of 60,000 tokens per minute.", code="insufficient_quota"))
    assert model.complete("Hi").text == "OK"
    assert budget.stopped is None


@pytest.mark.parametrize(("words", "seconds"), [("Loading model", 24), ("Loading model", 300), ("Unavailable", 45)])
def test_a_model_that_is_loading_is_waited_for(run, server, model, pauses, words, seconds):
    server.reply = lambda request: "OK" if sum(pauses) > seconds else Fault.http(503, words, retry_after=None)
    assert model.complete("Hi").text == "OK"
    assert words in run.progress[0]


def test_a_server_that_never_replies_shows_progress_and_stops_the_run(run, server, model_with, monkeypatch):
    monkeypatch.setattr(waiting, "QUIET_SECONDS", 0.05)
    released = threading.Event()
    server.reply = lambda request: str(released.wait(60))
    with pytest.raises(RunStopped, match=r"no reply in 0.4 s.*raise timeout under \[tool"):
        model_with(timeout=0.4).complete("Hi")
    released.set()
    assert any("no reply for" in line for line in run.progress)


def test_a_refusal_of_every_request_stops_the_run_and_extra_body_mends_it(server, model_with):
    refusal = Fault.http(400, "parameter.enable_thinking must be set to false for non-streaming calls")
    server.reply = lambda request: "OK" if request.body.get("enable_thinking") is False else refusal
    model = model_with()
    with pytest.raises(ModelError, match="enable_thinking"):
        model.complete("One")
    for prompt in ("Two", "Three", "Four"):
        with pytest.raises(RunStopped, match=r"refuses every request.*extra-body"):
            model.complete(prompt)
    assert len(server.requests) == 3
    assert model_with(extra_body={"enable_thinking": False}).complete("One").text == "OK"


def test_refusals_of_single_prompts_do_not_stop_the_run(server, model):
    server.reply = lambda request: Fault.http(400, "Bad input.") if "odd" in request.prompt else "OK"
    for number in range(4):
        with pytest.raises(ModelError, match="Bad input"):
            model.complete(f"odd {number}")
    assert model.complete("plain").text == "OK"


def test_a_wait_of_hours_stops_the_run(server, model, pauses):
    server.script(Fault.rate_limit(7200))
    with pytest.raises(RunStopped, match="7200 s"):
        model.complete("Hi")
    assert pauses == []


def test_a_server_that_went_away_stops_the_run(run):
    with FakeOpenAI() as gone:
        model = chat_model(gone.spec(), run.runtime)
        model.complete("One")
    with pytest.raises(RunStopped, match="cannot connect"):
        model.complete("Two")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault.http(400, "Too long.", code="context_length_exceeded"), "too long.*larger window"),
        (Fault.http(400, "max_tokens is above 100."), "above 100"),
        (Fault.http(403, "Flagged by moderation."), "moderation"),
        (Fault(text="x" * (5 << 20)), "limit of 4 MiB"),
        (Fault(500, b"x" * (2 << 20)), "limit of 1 MiB"),
    ],
)
def test_one_refused_request_is_an_error_and_the_run_goes_on(run, server, fault, message, name):
    run(Budget(concurrency=1))
    model = chat_model(server.spec(name), run.runtime)
    server.script(fault)
    with pytest.raises(ModelError, match=message):
        model.complete("Hi")
    assert model.complete("Hi").text == "OK"
    assert len(server.requests) == 2


def test_refused_parameters_are_adapted_once_and_recorded(run, server, model, monkeypatch, name):
    def strict(request):
        for parameter in {"max_tokens", "temperature"} & set(request.body):
            return Fault.http(400, "Unsupported parameter.", param=parameter)
        return "OK"

    server.reply = strict
    model.complete("One")
    model.complete("Two", max_tokens=9)
    assert len(server.requests) == 4
    assert server.requests[-1].body["max_completion_tokens"] == 9
    changes = "max_completion_tokens in place of max_tokens, the model's own temperature"
    assert run.runtime.warnings == [f"Requests to {model.name} were adapted: {changes}."]
    run()
    assert chat_model(server.spec(model.name), run.runtime).complete("One").cached
    assert run.runtime.warnings == [f"Requests to {model.name} were adapted: {changes}."]


def test_a_server_that_refuses_both_limits_is_an_error(server, model):
    server.reply = lambda request: Fault.http(400, "Unknown: max_tokens, max_completion_tokens, temperature.")
    with pytest.raises(ModelError, match="refused"):
        model.complete("Hi")
    assert len(server.requests) == 2


def test_what_is_meant_for_openai_goes_to_no_other_server(run, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}")
    with FakeOpenAI() as server:
        chat_model(server.spec(), run.runtime).complete("One")
        monkeypatch.setenv("OPENAI_COMPAT_API_KEY", "its-own-key")
        chat_model(server.spec(), run.runtime).complete("Two")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        chat_model("openai:fake", run.runtime).complete("Three")
    sent = [request.headers.get("authorization") for request in server.requests]
    assert sent == [None, "Bearer its-own-key", f"Bearer {KEY}"]
    assert KEY not in str(server.requests[:2])
    assert server.requests[2].body["max_completion_tokens"] == 256


@pytest.mark.parametrize("place", ["variable", "login", "query"])
def test_a_key_reaches_the_server_but_no_error_or_log(run, server, name, monkeypatch, caplog, place):
    caplog.set_level("DEBUG")
    key, spec = f"{KEY}-{place}", server.spec(name)
    if place == "variable":
        monkeypatch.setenv("OPENAI_COMPAT_API_KEY", key)
    spec = {"login": spec.replace("://", f"://ana:{key}@"), "query": f"{spec}?key={key}"}.get(place, spec)
    chat_model(spec, run.runtime).complete("One")
    server.reply = lambda request: Fault.http(401, f"{request.path} {request.headers.get('authorization')} {key}")
    with pytest.raises(RunStopped) as stopped:
        chat_model(spec, run.runtime).complete("Hi")
    request = server.requests[-1]
    credential = request.path.partition("?key=")[2] or request.headers["authorization"].split()[1]
    shown = "".join(traceback.format_exception(stopped.value)) + caplog.text
    assert key not in shown
    assert credential not in shown


def test_openai_gets_the_headers_that_its_variables_name(run, server, monkeypatch):
    variables = {"API_KEY": KEY, "BASE_URL": server.url, "ORG_ID": "org-1", "PROJECT_ID": "project-1"}
    for name, value in {**variables, "CUSTOM_HEADERS": "X-Team: a:b\nno header\nAuthorization: other"}.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    chat_model("openai:fake", run.runtime).complete("Hi")
    wanted = {"openai-organization": "org-1", "openai-project": "project-1", "x-team": "a:b"}
    assert {**wanted, "authorization": f"Bearer {KEY}"}.items() <= server.requests[0].headers.items()
