"""The table of options. Flags, settings, Python keywords and the reference page all come from it.

An option `max_cost` is `--mb-max-cost` in pytest, `--max-cost` in `memorybench`, `max-cost` in pyproject.toml, and
`max_cost=` in Python. Every pytest run imports this file, so it must stay light.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from pytest_memorybench.config import values

_Value = TypeVar("_Value")
_Default = TypeVar("_Default")
_NO_PAIRS: Mapping[str, Any] = {}
_NO_SWEEPS: Mapping[str, tuple[str, ...]] = {}
_NO_NAMES: frozenset[str] = frozenset()
# Given in place of a flag's value, it sets aside what pyproject.toml says.
UNSET = object()


class Option(Generic[_Value, _Default]):
    """One row of the table. As an attribute of the settings, it gives the value."""

    def __init__(
        self,
        takes: str | None,
        read: Callable[[object], _Value],
        default: _Default,
        help: str,
        *,
        repeatable: bool = False,
        one_run: bool = False,
        short: bool = False,
    ) -> None:
        # What follows the flag in the help text; None for a switch.
        self.takes = takes
        self.read = read
        self.default = default
        self.help = help
        self.repeatable = repeatable
        # Not allowed in pyproject.toml, where most such options would disarm the gate for good.
        self.one_run = one_run
        # pytest also takes it without the prefix, unless the project has a flag of that name.
        self.short = short

    def __set_name__(self, owner: type, field: str) -> None:
        self.field = field
        self.name = field.replace("_", "-")
        self.destination = f"memorybench_{field}"

    def __get__(self, settings: object, owner: type) -> _Value | _Default:
        # A value that was set is in the instance's dict, which Python consults first.
        return self.default

    @property
    def shown_default(self) -> str:
        return str(self.default) if type(self.default) in (int, str) or isinstance(self.default, Path) else ""

    def argument(self) -> dict[str, Any]:
        """The keywords for argparse's `add_argument` or pytest's `addoption`."""
        text = self.help.replace("%", "%%") + (f" Default: {self.shown_default}." if self.shown_default else "")
        keywords: dict[str, Any] = {"dest": self.destination, "default": None, "help": text}
        if self.takes is None:
            return {**keywords, "action": "store_true"}
        return {**keywords, "action": "append" if self.repeatable else "store", "metavar": self.takes}


def _switch(help: str, *, one_run: bool = False, short: bool = False) -> Option[bool, bool]:
    return Option(None, values.switch, False, help, one_run=one_run, short=short)


# fmt: off
class Options:
    # The system under test
    provider = Option(
        "NAME", values.names, (), "Built-in or configured names, module:attr or file.py:attr, by comma. Default: bm25.",
        repeatable=True, short=True)
    option = Option(
        "KEY=VALUE", values.pairs, _NO_PAIRS, "An option for all providers, or NAME.KEY=VALUE for one.",
        repeatable=True)
    sweep = Option(
        "KEY=A,B", values.sweeps, _NO_SWEEPS, "Run the provider once for each value of an option, or of `k`. "
        "Several make a grid.", repeatable=True, one_run=True)
    k = Option("N", values.whole(1, 100_000), 30, "How many memories to ask for.")
    timeout = Option(
        "SECONDS", values.positive, None, "The limit on one call to a provider. Default: 120, or 1,800 for a write.")
    rate_limit = Option("N", values.positive, None, "The most requests a second to a hosted provider, in all.")

    # The data
    data = Option("FILE", values.path, None, "This file or folder in place of the suite's dataset.")
    variant = Option("NAME", values.text, None, "A variant of the dataset.")
    data_option = Option("KEY=VALUE", values.pairs, _NO_PAIRS, "An option for the dataset.", repeatable=True)
    sample = Option("N", values.whole(1), None, "A seeded sample of N questions, stratified by category.")
    histories = Option("N", values.whole(1), None, "N whole histories, chosen by the seed, before any sample.")
    seed = Option("S", values.whole(0, 2**63 - 1), 0, "The seed that draws a sample or histories.")
    shard = Option("I/N", values.shard, None, "The I-th of N shares of the histories, gated once merged.", one_run=True)
    only = Option(
        "lost|RUN", values.lost_or_run, None,
        "Only the questions that the last run lost, or that the run in this folder did.", one_run=True)

    # The run
    out = Option("DIR", values.path, None, "The run's folder. Default: a new one in .memorybench/runs.")
    resume = Option("DIR", values.path, None, "Finish that run, in its own folder.", one_run=True)
    keep = _switch("Leave a persistent provider's memories in place.")
    reuse = Option("RUN", values.path, None, "Search the memories that this run kept, with no ingest.", one_run=True)
    repeats = Option("N", values.whole(1, 100), 1, "Repeat from the ingest on, past the cache, and report the spread.")

    # The gate
    strict = _switch("A missed question fails the run.")
    snapshot_dir = Option("DIR", values.path, Path("snapshots"), "Where the baselines are.")
    update_snapshots = _switch("Write this run's scores as the baseline.", one_run=True, short=True)
    gate = Option(
        "LIST", values.names, (),
        "Gate these metrics in place of the defaults, for which 'default' stands. Stored in the baseline.",
        repeatable=True)
    noise_threshold = Option(
        "[METRIC=]X", values.thresholds, _NO_PAIRS, "The largest fall that is always ignored. Default: 0.004.",
        repeatable=True, short=True)
    fail_on = Option(
        "LIST", values.choices("inconclusive", "no-baseline", "partial"), _NO_NAMES,
        "Also fail on inconclusive, no-baseline or partial.", repeatable=True)
    baseline_ref = Option("REF", values.text, None, "Read the baseline and its gate settings from this git ref.")
    accept_drop = _switch("With a baseline ref: accept a drop that the updated baseline records.", one_run=True)
    stop_early = _switch("End the run as soon as a regression is established.")
    max_slowdown = Option(
        "FACTOR", values.factor, None, "Fail if median latency grows this much over a pytest-benchmark save: 1.5, 50%.")

    # Answers
    answerer = Option("SPEC", values.text, None, "The model that answers, or 'provider'. Turns on the answer tests.")
    judge = Option("SPEC", values.text, "rules", "What judges the answers: rules, a model, or rules+MODEL.")
    rubric = Option("NAME", values.choice("strict", "lenient"), "strict", "A model judge's rubric: strict or lenient.")
    votes = Option("N", values.whole(1, 15), 1, "A model judge's votes on each answer.")
    context = Option(
        "FORMAT", values.choice("dated", "grouped", "sources", "speakers"), "dated",
        "How the answerer sees the memories: dated, grouped, sources or speakers.")
    prompts = Option("DIR", values.path, None, "A folder of prompt files that replace the built-in ones.")
    context_judge = Option("SPEC", values.text, None, "A model that says whether the retrieved text holds the answer.")
    similarity = Option(
        "on|off", values.switch, None, "Also score answers by embedding similarity. Default: on where it is installed.")

    # Recordings
    recordings = Option(
        "DIR", values.path, None, "Send the provider's own model calls through a gateway that keeps the replies here.")
    record = Option(
        "MODE", values.choice("new", "none", "all"), "new",
        "new: call the model for what is not recorded. none: only replay. all: record everything anew.")
    record_ignore = Option(
        "REGEX", values.patterns, (), "Text in a request that changes from run to run, beside dates and UUIDs.",
        repeatable=True)
    gateway = Option("HOST:PORT", values.address, None, "A fixed address for the gateway, for a server of your own.")

    # Model calls
    concurrency = Option("N", values.whole(1, 1024), 8, "Model calls in flight, over all workers.")
    no_cache = _switch("Neither read nor write cached replies and embeddings.")
    estimate = _switch("Price the run without calling a model.", one_run=True)
    max_cost = Option("DOLLARS", values.amount, None, "Stop before model calls cost more than this.")
    max_calls = Option("N", values.whole(0), None, "Stop after this many model calls.")
# fmt: on


OPTIONS: Mapping[str, Option[Any, Any]] = {row.name: row for row in vars(Options).values() if isinstance(row, Option)}


def given(namespace: object) -> dict[str, Any]:
    """The flags that a parsed command line sets, by name."""
    found = {name: getattr(namespace, option.destination, None) for name, option in OPTIONS.items()}
    return {name: value for name, value in found.items() if value is not None}
