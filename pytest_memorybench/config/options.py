"""The table of options. Flags, settings, Python keywords, printed commands and the reference page all come from it.

An option `max_cost` is `--mb-max-cost` in pytest, `--max-cost` in `memorybench`, `max-cost` in pyproject.toml, and
`max_cost=` in Python. Every pytest run imports this file, so it must stay light.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum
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


class Role(Enum):
    """What an option decides. Which commands take it, and which printed commands repeat it, follows from this."""

    SYSTEM = "system"
    DATA = "data"
    ANSWERS = "answers"
    SPENDING = "spending"
    GATE = "gate"
    RUN = "one run"


SYSTEM, DATA, ANSWERS, SPENDING, GATE, RUN = Role


@dataclass(eq=False, repr=False)
class Option(Generic[_Value, _Default]):
    """One row of the table. As an attribute of the settings, it gives the value."""

    role: Role
    # What follows the flag in the help text; None for a switch.
    takes: str | None
    read: Callable[[object], _Value]
    default: _Default
    help: str
    _: KW_ONLY
    repeatable: bool = False
    # pytest also takes it without the prefix, unless the project has a flag of that name.
    short: bool = False
    # Not allowed in pyproject.toml, where most such options would disarm the gate for good.
    flag_only: bool = False
    # It steers a measurement, so pytest and `run()` take it, and no command that works from a run's folder does.
    measuring: bool = False
    # It gives no single result, or rests on another plugin, so `run()` refuses it.
    pytest_only: bool = False
    # It says where the baseline is or what it holds, so the command that updates the baseline keeps it.
    of_baseline: bool = False
    # The option without which it means nothing.
    needs: str | None = None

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


def _switch(role: Role, help: str, **traits: Any) -> Option[bool, bool]:
    return Option(role, None, values.switch, False, help, **traits)


# fmt: off
class Options:
    provider = Option(
        SYSTEM, "NAME", values.names, (),
        "Built-in or configured names, module:attr or file.py:attr, by comma. Default: bm25.",
        repeatable=True, short=True)
    option = Option(
        SYSTEM, "KEY=VALUE", values.pairs, _NO_PAIRS, "An option for all providers, or NAME.KEY=VALUE for one.",
        repeatable=True)
    sweep = Option(
        SYSTEM, "KEY=A,B", values.sweeps, _NO_SWEEPS, "Run the provider once for each value of an option, or of `k`. "
        "Several make a grid.", repeatable=True, flag_only=True, pytest_only=True)
    k = Option(SYSTEM, "N", values.whole(1, 100_000), 30, "How many memories to ask for.", measuring=True)
    timeout = Option(
        SYSTEM, "SECONDS", values.positive, None,
        "The limit on one call to a provider. Default: 120, or 1,800 for a write.")
    rate_limit = Option(SYSTEM, "N", values.positive, None, "The most requests a second to a hosted provider, in all.")
    recordings = Option(
        SYSTEM, "DIR", values.path, None,
        "Send the provider's own model calls through a gateway that keeps the replies here.")
    record = Option(
        SYSTEM, "MODE", values.choice("new", "none", "all"), "new",
        "new: call the model for what is not recorded. none: only replay. all: record everything anew.",
        needs="recordings")
    record_ignore = Option(
        SYSTEM, "REGEX", values.patterns, (), "Text in a request that changes from run to run, beside dates and UUIDs.",
        repeatable=True, needs="recordings")
    gateway = Option(
        SYSTEM, "HOST:PORT", values.address, None, "A fixed address for the gateway, for a server of your own.")

    data = Option(DATA, "FILE", values.path, None, "This file or folder in place of the suite's dataset.")
    variant = Option(DATA, "NAME", values.text, None, "A variant of the dataset.")
    data_option = Option(DATA, "KEY=VALUE", values.pairs, _NO_PAIRS, "An option for the dataset.", repeatable=True)
    sample = Option(
        DATA, "N", values.whole(1), None, "A seeded sample of N questions, stratified by category.", measuring=True)
    histories = Option(
        DATA, "N", values.whole(1), None, "N whole histories, chosen by the seed, before any sample.", measuring=True)
    seed = Option(
        DATA, "S", values.whole(0, 2**63 - 1), 0, "The seed that draws a sample or histories.", measuring=True)
    repeats = Option(
        DATA, "N", values.whole(1, 100), 1, "Repeat from the ingest on, past the cache, and report the spread.",
        measuring=True)

    answerer = Option(
        ANSWERS, "SPEC", values.text, None, "The model that answers, or 'provider'. Turns on the answer tests.")
    judge = Option(ANSWERS, "SPEC", values.text, "rules", "What judges the answers: rules, a model, or rules+MODEL.")
    rubric = Option(
        ANSWERS, "NAME", values.choice("strict", "lenient"), "strict", "A model judge's rubric: strict or lenient.")
    votes = Option(ANSWERS, "N", values.whole(1, 15), 1, "A model judge's votes on each answer.")
    context = Option(
        ANSWERS, "FORMAT", values.choice("dated", "grouped", "sources", "speakers"), "dated",
        "How the answerer sees the memories: dated, grouped, sources or speakers.")
    prompts = Option(ANSWERS, "DIR", values.path, None, "A folder of prompt files that replace the built-in ones.")
    context_judge = Option(
        ANSWERS, "SPEC", values.text, None, "A model that says whether the retrieved text holds the answer.")
    similarity = Option(
        ANSWERS, "on|off", values.switch, None,
        "Also score answers by embedding similarity. Default: on where it is installed.")

    concurrency = Option(SPENDING, "N", values.whole(1, 1024), 8, "Model calls in flight, over all workers.")
    no_cache = _switch(SPENDING, "Neither read nor write cached replies and embeddings.")
    max_cost = Option(SPENDING, "DOLLARS", values.amount, None, "Stop before model calls cost more than this.")
    max_calls = Option(SPENDING, "N", values.whole(0), None, "Stop after this many model calls.")

    strict = _switch(GATE, "A missed question fails the run.", measuring=True)
    snapshot_dir = Option(GATE, "DIR", values.path, Path("snapshots"), "Where the baselines are.", of_baseline=True)
    gate = Option(
        GATE, "LIST", values.names, (),
        "Gate these metrics in place of the defaults, for which 'default' stands. Stored in the baseline.",
        repeatable=True, of_baseline=True)
    noise_threshold = Option(
        GATE, "[METRIC=]X", values.thresholds, _NO_PAIRS, "The largest fall that is always ignored. Default: 0.004.",
        repeatable=True, short=True, of_baseline=True)
    fail_on = Option(
        GATE, "LIST", values.choices("inconclusive", "no-baseline", "partial"), _NO_NAMES,
        "Also fail on inconclusive, no-baseline or partial.", repeatable=True)
    baseline_ref = Option(GATE, "REF", values.text, None, "Read the baseline and its gate settings from this git ref.")
    accept_drop = _switch(
        GATE, "With a baseline ref: accept a drop that the updated baseline records.", flag_only=True,
        needs="baseline-ref")
    stop_early = _switch(GATE, "End the run as soon as a regression is established.", measuring=True)
    max_slowdown = Option(
        GATE, "FACTOR", values.factor, None,
        "Fail if median latency grows this much over a pytest-benchmark save: 1.5, 50%.",
        measuring=True, pytest_only=True)

    update_snapshots = _switch(RUN, "Write this run's scores as the baseline.", flag_only=True, short=True)
    shard = Option(
        RUN, "I/N", values.shard, None, "The I-th of N shares of the histories, gated once merged.", flag_only=True)
    only = Option(
        RUN, "lost|RUN", values.lost_or_run, None,
        "Only the questions that the last run lost, or that the run in this folder did.", flag_only=True)
    out = Option(RUN, "DIR", values.path, None, "The run's folder. Default: a new one in .memorybench/runs.")
    resume = Option(RUN, "DIR", values.path, None, "Finish that run, in its own folder.", flag_only=True)
    keep = _switch(RUN, "Leave a persistent provider's memories in place.")
    reuse = Option(
        RUN, "RUN", values.path, None, "Search the memories that this run kept, with no ingest.", flag_only=True)
    estimate = _switch(RUN, "Price the run without calling a model.", flag_only=True, pytest_only=True)
# fmt: on


OPTIONS: Mapping[str, Option[Any, Any]] = {row.name: row for row in vars(Options).values() if isinstance(row, Option)}


def given(namespace: object) -> dict[str, Any]:
    """The flags that a parsed command line sets, by name."""
    found = {name: getattr(namespace, option.destination, None) for name, option in OPTIONS.items()}
    return {name: value for name, value in found.items() if value is not None}


def options_of(*roles: Role, but: Collection[str] = ()) -> list[str]:
    """The names of the options with these roles, apart from those in `but` and those that need one of them."""
    return [name for name, each in OPTIONS.items() if each.role in roles and not {name, each.needs} & {*but}]


def command_options(*roles: Role, but: Collection[str] = ()) -> list[str]:
    """Those of `options_of` that a `memorybench` command can take."""
    return [name for name in options_of(*roles, but=but) if not OPTIONS[name].measuring]
