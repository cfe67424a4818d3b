"""The process that the user started: it records what the workers measure, and gives the verdicts."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pytest

from pytest_memorybench.core.errors import MemorybenchError, UsageError
from pytest_memorybench.core.provider import new_run_id
from pytest_memorybench.core.secrets import redact
from pytest_memorybench.plugin import links, terminal
from pytest_memorybench.plugin.entry import CONTROLLER
from pytest_memorybench.plugin.root import root_of
from pytest_memorybench.plugin.tally import Tally
from pytest_memorybench.plugin.verdicts import Verdicts
from pytest_memorybench.reports.layout import Block
from pytest_memorybench.runs import flags
from pytest_memorybench.runs import messages as m
from pytest_memorybench.runs.measurer import Job
from pytest_memorybench.runs.recorder import Recorder
from pytest_memorybench.runs.registry import ProviderSpec
from pytest_memorybench.runs.resume import lost_questions
from pytest_memorybench.runs.settings import Settings, read_table, resolve

# How long workers get, after Ctrl-C, to finish their calls in flight and delete their namespaces.
_GRACE_SECONDS = 60.0
_creating = threading.Lock()


def controller_of(config: pytest.Config) -> "Controller":
    """Several workers may say hello at once, each on a thread of its own."""
    with _creating:
        if CONTROLLER not in config.stash:
            config.stash[CONTROLLER] = Controller(config)
        return config.stash[CONTROLLER]


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._lock = threading.RLock()
        self._channels: dict[str, Any] = {}
        self._gone: set[str] = set()
        self._plan: m.Plan | None = None
        self._recorder: Recorder | None = None
        self._tally: Tally | None = None
        self._verdicts: Verdicts | None = None
        self._blocks: list[Block] = []
        self._refusal: str | None = None
        self._welcome = m.Welcome(new_run_id(), 1, flags.given(config.option), {})
        # syrupy's own flag
        if config.getoption("update_snapshots", False) is True and config.pluginmanager.has_plugin("syrupy"):
            self._welcome.given["update-snapshots"] = True
        try:
            root = root_of(config)
            self._welcome.table = read_table(root)
            cwd = config.invocation_params.dir
            self._settings: Settings = resolve(self._welcome.given, self._welcome.table, root, cwd, "--mb-")
            self._welcome.only = lost_questions(root) if self._settings.only else None
            if self._welcome.only == []:
                raise UsageError("The last run lost no question, so --mb-only=lost has nothing to run.")
        except MemorybenchError as error:
            self._refusal = self._welcome.error = redact(str(error))

    def check_flags(self) -> None:
        self.raise_refusal()
        if self._settings.estimate and hasattr(self._config.option, "dist"):
            self._config.option.dist, self._config.option.tx = "no", []

    def raise_refusal(self) -> None:
        if self._refusal:
            raise pytest.UsageError(self._refusal)

    def receive(self, worker: str, channel: Any, packet: links.Packet) -> None:
        """Called on the thread that reads this worker's gateway."""
        self._channels[worker] = channel
        self.handle(worker, links.unpack(packet), lambda reply: links.send(channel, packet[0], reply))

    def handle(self, worker: str, message: m.AnyMessage, reply: Callable[[object], None]) -> None:
        match message:
            case m.Hello():
                self._welcome.workers = self._workers()
                reply(self._welcome)
            case m.Refusal():
                self._refusal = self._refusal or message.error
            case m.Plan():
                self._compare_plans(message)
            case m.Progress():
                with self._lock:
                    terminal.show_progress(self._config, message.text, captured=not self._channels)
            case m.Goodbye():
                self._gone.add(worker)
            case _ if self._recorder:
                self._recorder.handle(worker, message, reply)
            # A test without a dataset may call a model too.
            case m.Acquire():
                reply(0)

    def worker_collected(self) -> None:
        self.raise_refusal()
        if self._plan and not self._plan.cases:
            self.start()
        elif self._plan and self._recorder is None:
            from pytest_memorybench.plugin.scheduler import HistoryScheduling, take_over

            if self._config.getoption("dist") == "each":
                raise pytest.UsageError("--dist each would measure every question on every worker. Use -n.")
            self.start()
            # Enough tests for each worker to have its share of the model calls in flight, and as many queued.
            depth = math.ceil(4 * self._settings.concurrency / self._workers()) if self._settings.answerer else 0
            scheduler = HistoryScheduling(self._config, self._plan, depth, self._assign)
            take_over(self._config.pluginmanager.get_plugin("dsession"), scheduler)

    def start(self) -> None:
        """The last checks, and then the run's folder is made."""
        if not self._plan or self._config.pluginmanager.is_registered(self):
            return
        self._config.pluginmanager.register(self, "memorybench-controller")
        self._blocks = list(self._plan.notes)
        if self._settings.estimate or not self._plan.cases:
            return
        command = ["pytest", *map(str, self._config.invocation_params.args)]
        try:
            self._verdicts = Verdicts(self._config, self._settings, self._plan, command)
            self._recorder = Recorder(self._settings, self._plan, self._welcome.run_id, command, self._workers())
        except MemorybenchError as error:
            raise pytest.UsageError(redact(str(error))) from None
        self._config.add_cleanup(self._recorder.close)
        self._tally = Tally(self._plan, self._recorder)
        self._config.pluginmanager.register(self._tally, "memorybench-tally")

    def estimate(self, jobs: Sequence[Job], specs: Mapping[str, ProviderSpec]) -> None:
        from pytest_memorybench.reports.estimate import estimate_blocks

        try:
            self._blocks = list(estimate_blocks(jobs, specs, self._settings))
        except MemorybenchError as error:
            raise pytest.UsageError(f"Cannot estimate: {redact(str(error))}") from None

    def end(self, session: pytest.Session, stopped: BaseException | None) -> BaseException | None:
        """Give the verdicts. Return what the test loop is to raise."""
        if not (self._recorder and self._tally and self._verdicts):
            return stopped
        try:
            if stopped and self._channels:
                self._wind_down(self._recorder)
        finally:
            self._tally.close()
            self._blocks = self._verdicts.give(session, self._recorder, self._tally.passed)
        # xdist ends a run under -x as if it had been interrupted, with exit code 2.
        if type(stopped).__module__.startswith("xdist") and "keyboard" not in str(stopped) and session.shouldfail:
            return session.Failed(session.shouldfail)
        return stopped

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._gone.add(node.gateway.id)
        if error and self._recorder:
            self._recorder.worker_died(node.gateway.id)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminal.show_misses(terminalreporter)
        terminal.show_blocks(terminalreporter, self._blocks)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # A test may have called pytest.exit(returncode=0). And a benchmark without any test has measured nothing.
        hushed = self._verdicts and self._verdicts.failed and session.exitstatus == pytest.ExitCode.OK
        if hushed or session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _workers(self) -> int:
        dsession: Any = self._config.pluginmanager.get_plugin("dsession")
        return len(dsession.nodemanager.specs) if dsession else 1

    def _assign(self, worker: str, unit: int) -> None:
        links.send(self._channels[worker], links.ASSIGN, unit)

    def _compare_plans(self, plan: m.Plan) -> None:
        with self._lock:
            self._plan = self._plan or plan
            measured = [[(each.retrieval, each.answers) for each in one.subjects] for one in (plan, self._plan)]
            if measured[0] != measured[1]:
                self._refusal = "The workers differ in their data, prompts or version of pytest-memorybench."

    def _wind_down(self, recorder: Recorder) -> None:
        recorder.stop("The run was stopped early.")
        for channel in self._channels.values():
            links.send(channel, links.INTERRUPT, None)
        dsession: Any = self._config.pluginmanager.get_plugin("dsession")
        dsession.triggershutdown()
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline and any(
            worker not in self._gone and not channel.isclosed() for worker, channel in list(self._channels.items())
        ):
            time.sleep(0.05)
