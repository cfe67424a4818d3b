"""Install a real model server and two small models into a folder: `python -m tests.real_servers.install ollama DIR`.

The program comes from conda-forge through micromamba, unless it is on PATH. The models come from Hugging Face.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.real_servers.servers import CHAT, EMBEDDER, PROGRAMS, program, serving_ollama

SOURCES = {CHAT: "HuggingFaceTB/SmolLM2-135M-Instruct", EMBEDDER: "sentence-transformers/all-MiniLM-L6-v2"}


def download(model, folder):
    from huggingface_hub import snapshot_download

    cached = snapshot_download(SOURCES[model], allow_patterns=["*.json", "*.txt", "model.safetensors"])
    # Ollama follows no link out of a model's folder, and would take a subfolder's config.json for the model's.
    source = folder / "sources" / model
    source.mkdir(parents=True, exist_ok=True)
    for file in filter(Path.is_file, Path(cached).iterdir()):
        shutil.copyfile(file, source / file.name)
    return source


def mark_mean_pooling(source):
    """Ollama looks for the pooling settings in the model's own config.json."""
    config, modules = (json.loads((source / name).read_bytes()) for name in ("config.json", "modules.json"))
    modules = [{**module, "path": "."} if module["type"].endswith("Pooling") else module for module in modules]
    (source / "config.json").write_text(json.dumps({**config, "pooling_mode_mean_tokens": True}), encoding="utf-8")
    (source / "modules.json").write_text(json.dumps(modules), encoding="utf-8")


def main(server, folder):
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    # Ollama converts the models for llama.cpp too, which has no converter of its own.
    for name in dict.fromkeys(["ollama", server]):
        if not program(name, folder):
            command = ["micromamba", "create", "-y", "-q", "-p", folder / name, "-c", "conda-forge", f"{name}=*=cpu*"]
            subprocess.run(command, check=True)
    if not (folder / "ready").exists():
        sources = {model: download(model, folder) for model in SOURCES}
        mark_mean_pooling(sources[EMBEDDER])
        with serving_ollama(folder) as ollama:
            for model, source in sources.items():
                ollama.create(model, f"FROM {source}", "PARAMETER num_thread 1")
        shutil.rmtree(folder / "sources")
        (folder / "ready").touch()


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in PROGRAMS:
        sys.exit(f"Usage: python -m tests.real_servers.install {{{','.join(PROGRAMS)}}} FOLDER")
    main(*sys.argv[1:])
