"""The request: what a run was asked for. Every command that is printed or relaunched is made from it."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from pytest_memorybench.config.options import OPTIONS, UNSET
from pytest_memorybench.config.values import json_or_text
from pytest_memorybench.support.commands import with_placeholders

# The program of a request that was made by calling `run()`.
FROM_PYTHON = "pytest_memorybench.run"
_PREFIX = "--mb-"
_SHORT = tuple(name for name, option in OPTIONS.items() if option.short)
# pytest's names for its JUnit file, which no later command should overwrite.
_JUNIT = ("--junitxml", "--junit-xml")


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    """A command, with our own flags set apart from its other arguments."""

    # The command without our flags, such as `pytest suites/smoke -n 2`.
    program: tuple[str, ...] = ()
    # All of ours that were given, as pytest takes them: `--mb-k=10`.
    flags: tuple[str, ...] = ()
    # The options that were not typed, but come from pytest's `addopts`. A pytest command need not repeat them.
    implied: tuple[str, ...] = ()
    # The short flags that belong to the project or to another plugin.
    taken: tuple[str, ...] = ()
    # False where no flag can name the provider or its options, as for a class in a notebook.
    printable: bool = True

    @property
    def is_pytest(self) -> bool:
        return self.program[:1] == ("pytest",)

    @property
    def is_python(self) -> bool:
        return self.program[:1] == (FROM_PYTHON,)

    def keeping(self, names: Collection[str]) -> "Request":
        return replace(self, flags=tuple(flag for flag in self.flags if _name_of(flag) in names))

    def without(self, *names: str) -> "Request":
        return self.keeping(OPTIONS.keys() - names)

    def setting(self, given: Mapping[str, Any]) -> "Request":
        """The request with these options in place of its own."""
        implied = tuple(name for name in self.implied if name not in given)
        return replace(self, flags=(*self.without(*given).flags, *flags_of(given)), implied=implied)

    def resuming(self, folder: str) -> "Request":
        return self.without("out").setting({"resume": folder})

    def later(self) -> "Request":
        """The request for a follow-up, which uses the replies that this run recorded and leaves its JUnit file."""
        pairs = zip(("", *self.program), self.program, strict=False)
        program = (part for before, part in pairs if before not in _JUNIT and part.partition("=")[0] not in _JUNIT)
        flags = (flag for flag in self.flags if flag != f"{_PREFIX}record=all")
        return replace(self, program=tuple(program), flags=tuple(flags))

    def without_secrets(self) -> "Request":
        safe = with_placeholders((*self.program, *self.flags))
        return replace(self, program=tuple(safe[: len(self.program)]), flags=tuple(safe[len(self.program) :]))

    def command(self, *program: str) -> list[str]:
        """The arguments of this command; or of another program, with these flags as that spells them."""
        program = program or self.program
        if program[:1] == ("pytest",):
            implied = self.implied if self.is_pytest else ()
            short = set(_SHORT).difference(self.taken)
        else:
            implied, short = (), set(OPTIONS)
        named = [(_name_of(flag), flag) for flag in self.flags]
        flags = [flag.replace(_PREFIX, "--", name in short) for name, flag in named if name not in implied]
        end = program.index("--") if "--" in program else len(program)
        return [*program[:end], *flags, *program[end:]]


def flags_of(given: Mapping[str, Any]) -> list[str]:
    """pytest's flags for these options, whose values are as a command line or a call of `run()` gave them."""
    flags = []
    for name, value in given.items():
        if value is None or value is UNSET:
            continue
        if OPTIONS[name].takes is None:
            flags += [_PREFIX + name] * bool(OPTIONS[name].read(value))
        else:
            flags += [f"{_PREFIX}{name}={text}" for text in _texts(value)]
    return flags


def typed_request(command: Sequence[str], given: Mapping[str, Any] | None = None, taken: Iterable[str] = ()) -> Request:
    """Take a pytest or `memorybench` command apart. `given` has all the flags in force, typed or not."""
    taken = tuple(taken)
    if command[:1] == ["pytest"]:
        ours = {_PREFIX + name: name for name in OPTIONS} | {f"--{name}": name for name in _SHORT if name not in taken}
    else:
        ours = {f"--{name}": name for name in given or ()}
    program: list[str] = []
    typed: dict[str, list[str]] = {}
    parts = iter(command)
    for part in parts:
        flag, equals, text = part.partition("=")
        if part == "--":
            program += [part, *parts]
        elif (name := ours.get(flag)) is None:
            program.append(part)
        else:
            typed.setdefault(name, []).append(text if equals else next(parts, "") if OPTIONS[name].takes else "on")
    if given is None:
        given = {name: texts if OPTIONS[name].repeatable else texts[-1] for name, texts in typed.items()}
    return Request(tuple(program), tuple(flags_of(given)), tuple(name for name in given if name not in typed), taken)


def _name_of(flag: str) -> str:
    return flag.removeprefix(_PREFIX).partition("=")[0]


def _texts(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={each if _is_plain(each) else json.dumps(each, default=str)}" for key, each in value.items()]
    if isinstance(value, list | tuple | set | frozenset):
        return [str(each) for each in value]
    return [("on" if value else "off") if isinstance(value, bool) else str(value)]


def _is_plain(value: object) -> bool:
    """Whether it is a text that a flag gives back as it is, and does not read as JSON."""
    return isinstance(value, str) and value == value.strip() == json_or_text(value)
