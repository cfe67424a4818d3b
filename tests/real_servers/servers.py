"""Starting Ollama and llama.cpp on loopback, from the folder that `install.py` fills."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CHAT, EMBEDDER = "smol135", "minilm"
PROGRAMS = {"ollama": "ollama", "llama.cpp": "llama-server"}
_START_SECONDS = 120


@dataclass(frozen=True)
class Server:
    port: int
    model = CHAT

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def spec(self, model):
        return f"openai-compat:{model}@{self.url}"

    @property
    def chat(self):
        return self.spec(CHAT)

    @property
    def embedder(self):
        return self.spec(EMBEDDER)


@dataclass(frozen=True)
class Ollama(Server):
    folder: Path

    @property
    def environment(self):
        ours = {"OLLAMA_MODELS": str(self.folder / "models"), "OLLAMA_HOST": f"127.0.0.1:{self.port}"}
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_NOPRUNE": "1",
            **ours,
        }

    def create(self, model, *lines):
        """Make or replace a model from the lines of a Modelfile, and return its spec."""
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "Modelfile").write_text("\n".join(lines), encoding="utf-8")
            command = [program("ollama", self.folder), "create", model, "-f", "Modelfile"]
            done = subprocess.run(command, cwd=scratch, env=self.environment, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr[-2000:]
        return self.spec(model)


def program(server, folder):
    return shutil.which(PROGRAMS[server], path=os.pathsep.join([str(folder / server / "bin"), os.environ["PATH"]]))


@contextlib.contextmanager
def serving_ollama(folder):
    server = Ollama(_free_port(), folder)
    with _running([program("ollama", folder), "serve"], server.port, server.environment):
        yield server


@contextlib.contextmanager
def serving_llama_cpp(folder, model, *flags):
    """It is handed over as soon as it listens, when it may still be loading the model."""
    server = Server(_free_port())
    command = [program("llama.cpp", folder), "-m", _weights(folder, model), "--port", str(server.port), "-t", "1"]
    with _running([*command, "--host", "127.0.0.1", *flags], server.port, {"HOME": str(folder)}):
        yield server


def _weights(folder, model):
    """The GGUF file into which Ollama converted a model."""
    (manifest,) = (folder / "models" / "manifests").glob(f"*/library/{model}/latest")
    layer = next(each for each in json.loads(manifest.read_bytes())["layers"] if each["mediaType"].endswith(".model"))
    return str(folder / "models" / "blobs" / layer["digest"].replace(":", "-"))


def _free_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]


@contextlib.contextmanager
def _running(command, port, environment):
    with tempfile.TemporaryFile() as log:
        # In a group of its own, so that the model runners that it starts end with it.
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start: {log.read()[-2000:]!r}")
                time.sleep(0.02)
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
