"""The process that the user started: it records what the workers measure, and gives the verdicts."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable
from typing import Any

import pytest

from pytest_memorybench.config.options import given
from pytest_memorybench.config.project import read_table
from pytest_memorybench.config.settings import Settings, resolve
from pytest_memorybench.core.provider import new_run_id
from pytest_memorybench.engine import events
from pytest_memorybench.engine.plan import Planner
from pytest_memorybench.engine.recorder import Recorder
from pytest_memorybench.engine.tickets import TicketDesk
from pytest_memorybench.models.budget import Budget
from pytest_memorybench.models.runtime import budget_for
from pytest_memorybench.plugin import links, terminal
from pytest_memorybench.plugin.replay import become_replay
from pytest_memorybench.plugin.root import root_of
from pytest_memorybench.plugin.tally import Tally
from pytest_memorybench.plugin.verdicts import Verdicts
from pytest_memorybench.reports.layout import Block
from pytest_memorybench.storage.resume import only_questions
from pytest_memorybench.support.errors import MemorybenchError
from pytest_memorybench.support.secrets import redact
from pytest_memorybench.support.signals import termination_as_interrupt

# How long workers get, after Ctrl-C, to finish their calls in flight and delete their namespaces.
_GRACE_SECONDS = 60.0


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._lock = threading.RLock()
        self._channels: dict[str, Any] = {}
        self._gone: set[str] = set()
        self._collected: links.Collected | None = None
        self._recorder: Recorder | None = None
        self._tally: Tally | None = None
        self._verdicts: Verdicts | None = None
        self._blocks: list[Block] = []
        self._refusal: str | None = None
        self._spare_tickets = TicketDesk(Budget())
        self._welcome = links.Welcome(new_run_id(), 1, given(config.option), {})
        # syrupy's own flag
        if config.getoption("update_snapshots", False) is True and config.pluginmanager.has_plugin("syrupy"):
            self._welcome.given["update-snapshots"] = True
        try:
            root = root_of(config)
            self._welcome.table = read_table(root)
            become_replay(self._welcome)
            cwd = config.invocation_params.dir
            self._settings: Settings = resolve(self._welcome.given, self._welcome.table, root, cwd, "--mb-")
            self._spare_tickets = TicketDesk(budget_for(self._settings))
            self._welcome.only = only_questions(self._settings) or self._welcome.only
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

    def handle(self, worker: str, event: events.Event, reply: Callable[[object], None]) -> None:
        match event:
            case links.Hello():
                self._welcome.workers = self._workers()
                reply(self._welcome)
            case links.Refusal():
                self._refusal = self._refusal or event.error
            case links.Collected():
                self._compare_plans(event)
            case events.Progress():
                with self._lock:
                    terminal.show_progress(self._config, event.text, captured=not self._channels)
            case links.Goodbye():
                self._gone.add(worker)
            case _ if self._recorder:
                self._recorder.handle(worker, event, reply)
            # A test without a dataset may call a model too.
            case events.Acquire() | events.Settle() | events.Stop():
                self._spare_tickets.handle(worker, event, reply)

    def worker_collected(self) -> None:
        self.raise_refusal()
        if self._collected and not self._collected.tests:
            self.start()
        elif self._collected and self._recorder is None:
            from pytest_memorybench.plugin.scheduler import HistoryScheduling, take_over

            if self._config.getoption("dist") == "each":
                raise pytest.UsageError("--dist each would measure every question on every worker. Use -n.")
            self.start()
            # Enough tests for each worker to have its share of the model calls in flight, and as many queued.
            depth = math.ceil(4 * self._settings.concurrency / self._workers()) if self._settings.answerer else 0
            scheduler = HistoryScheduling(self._config, self._collected, depth, self._assign)
            take_over(self._config.pluginmanager.get_plugin("dsession"), scheduler)

    def start(self) -> None:
        """The last checks, and then the run's folder is made."""
        if not self._collected or self._config.pluginmanager.is_registered(self):
            return
        self._config.pluginmanager.register(self, "memorybench-controller")
        self._blocks = list(self._collected.plan.notes)
        if self._settings.estimate or not self._collected.tests:
            return
        command = ["pytest", *map(str, self._config.invocation_params.args)]
        try:
            self._verdicts = Verdicts(self._config, self._settings, self._collected, command)
            self._recorder = Recorder(
                self._settings,
                self._collected.plan,
                self._welcome.run_id,
                command,
                self._workers(),
                self._verdicts.look,
            )
        except MemorybenchError as error:
            raise pytest.UsageError(redact(str(error))) from None
        self._config.add_cleanup(self._recorder.close)
        signals = contextlib.ExitStack()
        signals.enter_context(termination_as_interrupt())
        self._config.add_cleanup(signals.close)
        self._tally = Tally(self._collected, self._recorder, functools.cache(self._verdicts.gated_tests))
        self._config.pluginmanager.register(self._tally, "memorybench-tally")

    def estimate(self, planner: Planner, charged: Budget) -> None:
        from pytest_memorybench.engine.estimate import estimate
        from pytest_memorybench.reports.estimate import estimate_blocks

        try:
            estimate(planner.jobs.values(), self._settings, planner.runtime)
            self._blocks = list(estimate_blocks(list(planner.jobs.values()), charged.totals()))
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
            if self._welcome.is_replay:
                self._recorder.finish(self._tally.passed)
            else:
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

    def _compare_plans(self, collected: links.Collected) -> None:
        with self._lock:
            self._collected = self._collected or collected
            measured = [
                [(each.retrieval, each.answers) for each in one.plan.results] for one in (collected, self._collected)
            ]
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
