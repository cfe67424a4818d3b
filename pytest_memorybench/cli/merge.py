"""`memorybench merge`: join a run's shards, and gate the whole or update its baseline."""

import argparse
from pathlib import Path

from pytest_memorybench.cli.shared import GATE_FLAGS, add_flags, settings_from, show_summary
from pytest_memorybench.config.options import given
from pytest_memorybench.diagnosis.explaining import explain
from pytest_memorybench.diagnosis.next_steps import flags_in, next_steps
from pytest_memorybench.gate.conclude import check_gate, conclude, gate_settings
from pytest_memorybench.hosting import liveness
from pytest_memorybench.reports.results import write_summary
from pytest_memorybench.storage.folder import RunFolder
from pytest_memorybench.storage.merging import joined_manifest, merge
from pytest_memorybench.storage.resume import remember_last_run
from pytest_memorybench.storage.saved import open_run
from pytest_memorybench.support.commands import shell_command
from pytest_memorybench.support.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", type=Path, metavar="RUN", help="the folder of every shard, in any order")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the merged run's folder")
    add_flags(parser, *GATE_FLAGS)


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    if any(args.out.resolve() == path.resolve() for path in args.shards):
        raise UsageError(f"--out names {args.out}, which is being merged. Name a new folder.")
    shards = [open_run(path) for path in args.shards]
    manifest = joined_manifest(shards)
    gate = gate_settings(settings, _update_command(args))
    check_gate(manifest.results, gate)
    with liveness.writing_to(args.out):
        merged = merge(shards, manifest, RunFolder(args.out))
        summary = explain(merged, conclude(merged, gate))
        # The shards ran without the gate's flags.
        gating = [
            f"--mb-{name}={value}" for name in ("snapshot-dir", "baseline-ref") if (value := given(args).get(name))
        ]
        command = [*manifest.command, *gating]
        summary.commands = next_steps(summary, gate, str(args.out), command, flags_in(command))
        write_summary(RunFolder(args.out), summary)
    remember_last_run(settings.root, RunFolder(args.out.resolve()))
    return show_summary(summary, args.out)


def _update_command(args: argparse.Namespace) -> str:
    kept = [f"--snapshot-dir={args.memorybench_snapshot_dir}"] if args.memorybench_snapshot_dir else []
    kept += [f"--noise-threshold={value}" for value in args.memorybench_noise_threshold or ()]
    kept += [f"--gate={value}" for value in args.memorybench_gate or ()]
    return shell_command(
        ["memorybench", "merge", *map(str, args.shards), f"--out={args.out}", *kept, "--update-snapshots"]
    )
