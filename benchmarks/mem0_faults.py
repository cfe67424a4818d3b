"""Gate patched copies of mem0 against a recording of the real one, and against the keyless default's baseline.

    python -m benchmarks.mem0_faults

The model is scripted and restates each turn. The embedder is all-MiniLM-L6-v2, and hashed words stand in for the
keyword model. It fails unless both catch each fault, pass an unchanged copy, and make no call.
"""

import importlib.util
import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from pytest_memorybench.models.embedding import DEFAULT_EMBEDDER
from tests.fake_openai import FakeOpenAI
from tests.recordings.test_mem0_as_it_ships import Keywords, restate

SUITE = Path(__file__).parents[1] / "suites" / "smoke"
SHIPPED = ["--mb-option=config={}", f"--mb-option=embedder={DEFAULT_EMBEDDER}", "--mb-recordings=recordings"]
FAULTS = {
    "none": ("memory/main.py", "", ""),
    "default threshold 0.9": ("memory/main.py", "threshold: float = 0.1", "threshold: float = 0.9"),
    "keyword score subtracted": ("utils/scoring.py", "semantic_score + bm25_score", "semantic_score - bm25_score"),
}


def gate(folder, setup, *flags):
    """The verdict and recall@10, with the copy of mem0 in `folder`."""
    out = Path(tempfile.mkdtemp(dir=folder))
    chosen = [*(SHIPPED if setup == "as it ships" else ()), f"--mb-snapshot-dir={setup}", f"--mb-out={out}", *flags]
    path = os.pathsep.join([str(folder), *sys.path])
    command = [sys.executable, "-m", "pytest", str(SUITE), "--provider=mem0", *chosen]
    subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": path}, capture_output=True, check=False)
    (result,) = json.loads((out / "summary.json").read_bytes())["results"]
    return result["gate"]["verdict"], result["scores"]["overall"]["recall@10"]["value"]


def main():
    installed, setups, rows = Path(importlib.util.find_spec("mem0").origin).parent, ("as it ships", "keyless"), []
    with tempfile.TemporaryDirectory() as name, FakeOpenAI(restate) as model:
        folder = Path(name)
        shutil.copytree(installed, folder / "mem0")
        encoder = f"import re, types, zlib\nimport numpy as np\n{inspect.getsource(Keywords)}"
        (folder / "fastembed.py").write_text(f"{encoder}SparseTextEmbedding = Keywords\n", encoding="utf-8")
        os.environ.update(OPENAI_BASE_URL=model.url, OPENAI_API_KEY="a-scripted-key")
        for setup in setups:
            gate(folder, setup, "--update-snapshots")
        paid = len(model.requests)
        for fault, (file, old, new) in FAULTS.items():
            source = (installed / file).read_text(encoding="utf-8")
            assert old in source, f"This version of mem0 has no {old!r}."
            (folder / "mem0" / file).write_text(source.replace(old, new) + "\n", encoding="utf-8")
            rows.append([fault, *(cell for setup in setups for cell in gate(folder, setup))])
            shutil.copy(installed / file, folder / "mem0" / file)
        later = len(model.requests) - paid
    print(tabulate(rows, ["fault", *(name for setup in setups for name in (setup, "recall@10"))], floatfmt=".3f"))
    print(f"{paid} calls were recorded, and {later} made after that.")
    sys.exit(bool(later) or any({*row[1::2]} != {"pass" if row[0] == "none" else "regression"} for row in rows))


if __name__ == "__main__":
    main()
