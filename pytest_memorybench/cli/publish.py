"""`memorybench publish`: pack a run into a bundle. Nothing is sent anywhere."""

import argparse
from pathlib import Path

from pytest_memorybench.bundles.packing import pack
from pytest_memorybench.bundles.verifying import verify
from pytest_memorybench.storage.saved import open_run
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import replacing, safe_name, sha256_of
from pytest_memorybench.support.text import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the bundle (here, with the folder's name and .zip)")
    parser.add_argument("--no-text", action="store_true", help="leave out the texts even where the licence allows them")


def run(args: argparse.Namespace) -> int:
    saved = open_run(args.folder)
    name = f"{safe_name(args.folder.resolve().name)}.zip"
    out: Path = args.out or Path()
    out = out / name if out.is_dir() else out
    if out.suffix != ".zip":
        raise UsageError(f"A bundle's name ends in .zip, and {out} does not. Name such a file, or an existing folder.")
    with replacing(out) as scratch:
        with scratch.open("wb") as file:
            pack(saved, file, with_text=not args.no_text)
        if differences := verify(scratch, None).differences:
            raise UsageError(
                f"{args.folder} was changed after it was scored, so its bundle would not verify. "
                f"{one_line(differences[0])} Restore it from a copy, or run the benchmark again."
            )
    for record in saved.manifest.results:
        with_text = record.data.shareable and not args.no_text
        texts = "with its texts" if with_text else "without questions, gold, retrieved text or answers"
        print(one_line(f"{record.provider} on {record.dataset} ({record.data.licence}): {record.status}, {texts}"))
    print(f"Bundle: {out} ({out.stat().st_size:,} bytes)\nSHA-256: {sha256_of(out)}")
    return 0
