"""What every pytest run loads: flags, a marker and fixtures. The rest is imported once a benchmark is collected."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_memorybench.config.options import OPTIONS, given
from pytest_memorybench.plugin.running import DATASET_FIXTURES, REMOTE_LINK, is_remote, running_case, taken_short_flags

if TYPE_CHECKING:
    from pytest_memorybench.core.question import Question
    from pytest_memorybench.plugin.controller import Controller
    from pytest_memorybench.plugin.outcomes import Answer, Retrieval
    from pytest_memorybench.plugin.scenarios import Scenarios
    from pytest_memorybench.plugin.worker import Worker
    from pytest_memorybench.scenarios.memory import AgentMemory

MARKER = "memorybench"
CHANNEL = "memorybench_channel"
CONTROLLER: pytest.StashKey[Controller] = pytest.StashKey()
WORKER: pytest.StashKey[Worker] = pytest.StashKey()
_SCENARIOS: pytest.StashKey[Scenarios] = pytest.StashKey()
_CHANNEL: pytest.StashKey[Any] = pytest.StashKey()
_creating = threading.Lock()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("memorybench", "memory benchmarks")
    for name, option in OPTIONS.items():
        keywords = option.argument()
        if option.short:
            keywords["help"] += f" Also --{name}."
        group.addoption(f"--mb-{name}", **keywords)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    """Add a short flag only if it was typed, and no conftest or plugin has taken it."""
    typed = {str(argument).partition("=")[0] for argument in args}
    if channel := vars(sys).pop(CHANNEL, None):
        from pytest_memorybench.plugin.links import ChannelLink

        early_config.stash[REMOTE_LINK] = ChannelLink(channel)
    if given(early_config.known_args_namespace):
        from pytest_memorybench.plugin.gateway import start_early

        start_early(early_config, args)
    yield
    for name, option in OPTIONS.items():
        if option.short and f"--{name}" in typed and name not in taken_short_flags(parser):
            parser.getgroup("memorybench").addoption(f"--{name}", **option.argument())


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARKER}(dataset, variant=None, data=None, strict=False, **options): run once per question and provider",
    )
    if hasattr(config, "workerinput"):
        config.stash[_CHANNEL] = config.workerinput.pop(CHANNEL, None)
    elif given(config.option):
        _controller(config).check_flags()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker(MARKER)
    if _uses_our(metafunc, "agent_memory"):
        _scenarios(metafunc.config)
        _worker(metafunc.config).collector.parametrize_scenario(metafunc, marker)
    elif marker is not None and _uses_our(metafunc, *DATASET_FIXTURES):
        _worker(metafunc.config).collector.parametrize(metafunc, marker)
    elif "_memorybench_spec" in metafunc.fixturenames:
        _worker(metafunc.config).collector.parametrize_providers(metafunc)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Give each xdist worker a channel of ours. It stays silent unless the worker collects a benchmark."""
    channel = node.gateway.newchannel()
    channel.setcallback(lambda packet: _controller(node.config).receive(channel, packet))
    if is_remote(node.gateway.spec):
        # Its conftest may need our recordings, and is imported before xdist hands over `workerinput`.
        handing_over = node.gateway.remote_exec(f"import sys; sys.{CHANNEL} = channel.receive()")
        handing_over.send(channel)
        handing_over.waitclose()
    else:
        node.workerinput[CHANNEL] = channel


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config, specs: list[Any]) -> None:
    if any(map(is_remote, specs)):
        from pytest_memorybench.plugin.root import let_paths_travel

        let_paths_travel(config)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any, error: object) -> None:
    if CONTROLLER in node.config.stash:
        node.config.stash[CONTROLLER].worker_down(node, error)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    if CONTROLLER in node.config.stash:
        node.config.stash[CONTROLLER].worker_collected()


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    """Give the verdicts after the tests. By `pytest_sessionfinish`, the exit code and JUnit's file would miss them."""
    stash = session.config.stash
    stopped: BaseException | None = None
    try:
        if WORKER in stash:
            stash[WORKER].begin(session)
        result = yield
    except BaseException as error:
        stopped = error
    try:
        if WORKER in stash:
            stash[WORKER].end(session, stopped)
    finally:
        if CONTROLLER in stash:
            stopped = stash[CONTROLLER].end(session, stopped)
    if stopped is not None:
        raise stopped
    return result


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> Generator[None]:
    if exitstatus == pytest.ExitCode.USAGE_ERROR and CONTROLLER in session.config.stash:
        from pytest_memorybench.plugin.terminal import hush_other_plugins

        hush_other_plugins(session.config)
    yield


@pytest.fixture
def _memorybench_spec() -> None:
    """Replaced by a parameter for each provider."""


@pytest.fixture
def question() -> Question:
    """The question under test, with its gold answer, category and evidence."""
    case = running_case()
    return case.stash[WORKER].question(case)


@pytest.fixture
def provider() -> Any:
    """The provider instance into which the question's history was ingested."""
    case = running_case()
    return case.stash[WORKER].provider(case)


@pytest.fixture
def retrieval() -> Retrieval:
    """What the provider found for the question, and its scores."""
    case = running_case()
    return case.stash[WORKER].retrieval(case)


@pytest.fixture
def answer() -> Answer:
    """The answer to the question, and the judge's verdict. Needs --mb-answerer."""
    case = running_case()
    return case.stash[WORKER].answer(case)


@pytest.fixture(scope="session")
def provider_factory(pytestconfig: pytest.Config) -> Callable[[str], Any]:
    """A function that makes a provider from a namespace. Override it to build one from your own fixtures."""
    return _worker(pytestconfig).create_provider


@pytest.fixture
def provider_spec(_memorybench_spec: Any) -> Any:
    """Each provider of this run in turn, without a dataset, as `conformance.Checker` takes it."""
    return _memorybench_spec


@pytest.fixture(scope="session")
def agent_memory(pytestconfig: pytest.Config) -> AgentMemory:
    """An empty memory for each test. The test runs once for each provider."""
    return _scenarios(pytestconfig).memory


@pytest.fixture
def check_property(agent_memory: AgentMemory, pytestconfig: pytest.Config) -> Callable[[str], None]:
    """A function that asserts one conformance property, by its name. The test runs once for each provider."""
    return _scenarios(pytestconfig).check_property


def _uses_our(metafunc: pytest.Metafunc, *fixtures: str) -> bool:
    if not any(name in metafunc.fixturenames for name in fixtures):
        return False
    from pytest_memorybench.plugin.lookups import uses

    return any(uses(metafunc.definition, name) for name in fixtures)


def _scenarios(config: pytest.Config) -> Scenarios:
    if _SCENARIOS not in config.stash:
        from pytest_memorybench.plugin.scenarios import Scenarios

        config.stash[_SCENARIOS] = Scenarios(config, _worker(config))
        config.pluginmanager.register(config.stash[_SCENARIOS], "memorybench-scenarios")
    return config.stash[_SCENARIOS]


def _collect_less_often(config: pytest.Config) -> None:
    """Python looks for garbage after 700 or 2,000 new objects, which our imports or a few questions exceed."""
    young, *older = gc.get_threshold()
    # 0 means that the project has turned collection off.
    gc.set_threshold(young and max(young, 20_000), *older)
    config.add_cleanup(lambda: gc.set_threshold(young, *older))


def _controller(config: pytest.Config) -> Controller:
    # Several workers may say hello at once, each on a thread of its own.
    with _creating:
        if CONTROLLER not in config.stash:
            _collect_less_often(config)
            from pytest_memorybench.plugin.controller import Controller

            config.stash[CONTROLLER] = Controller(config)
    return config.stash[CONTROLLER]


def _worker(config: pytest.Config) -> Worker:
    if WORKER not in config.stash:
        _collect_less_often(config)
        from pytest_memorybench.engine.events import LocalLink
        from pytest_memorybench.plugin.links import ChannelLink
        from pytest_memorybench.plugin.worker import Worker

        remote, channel = config.stash.get(REMOTE_LINK, None), config.stash.get(_CHANNEL, None)
        controller = None if remote or channel else _controller(config)
        link = LocalLink(controller.handle) if controller else remote or ChannelLink(channel)
        config.stash[WORKER] = Worker(config, link, controller)
        config.pluginmanager.register(config.stash[WORKER], "memorybench-worker")
    return config.stash[WORKER]
