"""`memorybench fetch`: download, check and index datasets ahead of a run."""

import argparse
import sys

from pytest_memorybench.cli.shared import add_flags, settings_from
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.download import DownloadError
from pytest_memorybench.datasets.registry import checked, find_loader, open_dataset
from pytest_memorybench.support.paths import data_dir


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="DATASET", help="see `memorybench datasets` (default: locomo)")
    add_flags(parser, "variant", "data-option")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    asked = [DatasetRequest(name, None, settings.variant, settings.data_option) for name in args.names or ["locomo"]]
    # A misspelt name must not wait for an hour of downloads.
    requests = [checked(request, find_loader(request.name).ABOUT) for request in asked]
    failed = False
    for request in requests:
        try:
            dataset = open_dataset(request)
        except DownloadError as error:
            print(f"memorybench: {error}", file=sys.stderr)
            failed = True
        else:
            for warning in dataset.warnings:
                print(f"warning: {warning}")
            print(f"{dataset.label}: {dataset.total:,} questions, ready ({dataset.licence})")
    print(f"Data folder: {data_dir()}")
    return 1 if failed else 0
