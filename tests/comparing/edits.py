"""Changed copies of runs and bundles."""

import hashlib
import json
import zipfile

from pytest_memorybench.bundles.archive import open_bundle
from pytest_memorybench.bundles.records import claims_of
from pytest_memorybench.storage.saved import SavedRun
from pytest_memorybench.support.encoding import encode


def copy_of(run, target, provider=None, name=None, manifest=None, row=None):
    """A run's folder with one `provider` alone, called `name`; `manifest` and `row` change its records in place."""
    head, rows = run.read("manifest.json"), run.rows
    if provider:
        head["results"] = [{**r, "provider": name or provider} for r in head["results"] if r["provider"] == provider]
        rows = [{**line, "provider": name or provider} for line in rows if line["provider"] == provider]
    if manifest:
        manifest(head)
    for line in rows if row else ():
        row(line)
    target.mkdir(parents=True)
    (target / "manifest.json").write_text(json.dumps(head), encoding="utf-8")
    (target / "questions.jsonl").write_text("".join(json.dumps(line) + "\n" for line in rows), encoding="utf-8")
    return target


def setting(path, value):
    """A change to the manifest, such as `setting("results.0.retrieval.k", 5)`."""

    def change(record):
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        for step in steps:
            record = record[step]
        record[last] = value

    return change


def members(bundle):
    with zipfile.ZipFile(bundle) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(bundle, content, checksums=True, method=zipfile.ZIP_DEFLATED):
    if checksums:
        sums = {name: hashlib.sha256(data).hexdigest() for name, data in content.items() if name != "bundle.json"}
        content = {**content, "bundle.json": json.dumps({"format": 1, "sha256": sums}).encode()}
    with zipfile.ZipFile(bundle, "w", method) as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return bundle


def edit_rows(bundle, change):
    """Change the list of rows, then make the summary and the checksums agree with it."""
    content = members(bundle)
    rows = [json.loads(line) for line in content["questions.jsonl"].splitlines()]
    change(rows)
    content["questions.jsonl"] = "".join(json.dumps(row) + "\n" for row in rows).encode()
    with open_bundle(repack(bundle, content)) as opened:
        run = SavedRun(None, opened.manifest, {row.key: row for row in opened.rows()})
    return repack(bundle, {**content, "summary.json": encode(claims_of(run))})


def edit_json(bundle, name, change, checksums=True):
    content = members(bundle)
    record = json.loads(content[name])
    change(record)
    return repack(bundle, {**content, name: json.dumps(record).encode()}, checksums)
