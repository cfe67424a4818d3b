"""`memorybench datasets`: what can be run, and what is on this machine already."""

import argparse

from tabulate import tabulate

from pytest_memorybench.datasets.base import About
from pytest_memorybench.datasets.download import cached
from pytest_memorybench.datasets.progress import readable_size
from pytest_memorybench.datasets.registry import dataset_names, find_loader
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import data_dir
from pytest_memorybench.support.wording import count

_HEADERS = ("dataset", "questions", "download", "licence", "cached", "about")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="DATASET", help="only these, with their options")


def run(args: argparse.Namespace) -> int:
    abouts = {name: find_loader(name).ABOUT for name in args.names}
    problems = []
    for name in [] if args.names else dataset_names():
        try:
            abouts[name] = find_loader(name).ABOUT
        except UsageError as error:
            problems.append(str(error))
    rows = [row for name, about in abouts.items() for row in _rows(name, about)]
    print(tabulate(rows, _HEADERS, disable_numparse=True, colalign=("left", "right", "right")))
    for name in args.names:
        for option, meaning in abouts[name].options.items():
            print(f"{name} option {option}{meaning and ': '}{meaning}")
    print(f"\nData folder: {data_dir()}", *problems, sep="\n")
    return 0


def _rows(name: str, about: About) -> list[list[str]]:
    questions = f"{about.questions:,}" if about.questions else ""
    rows = [[name, questions, _size(about, None), about.licence, _cached(about, None), about.summary]]
    for variant, meaning in about.variants.items():
        rows.append([f"{name} --variant {variant}", "", _size(about, variant), "", _cached(about, variant), meaning])
    return rows


def _size(about: About, variant: str | None) -> str:
    pins = about.pins(variant)
    if not pins:
        return "varies" if about.is_cached else "none"
    if all(pin.size for pin in pins):
        return readable_size(sum(pin.size or 0 for pin in pins))
    return count(len(pins), "file")


def _cached(about: About, variant: str | None) -> str:
    if about.is_cached:
        return "yes" if about.is_cached(variant) else "no"
    found = [cached(pin) is not None for pin in about.pins(variant)]
    return "-" if not found else "yes" if all(found) else "partly" if any(found) else "no"
