"""Other machines for xdist's workers, on loopback: behind an sshd of the tests' own, or execnet's socket server.

To use them in another folder's tests, import the fixtures `sshd` and `machines` into its conftest.py.
"""

import contextlib
import itertools
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys

import pytest

from tests.conftest import _lacking
from tests.support import _PLUGINS, wait_until

# Every Python process of a machine loads this, so that the controller's files are not there, as on another computer.
_SITECUSTOMIZE = """
import os, sys

def hide(event, arguments):
    if event in ("open", "os.scandir", "os.listdir", "os.mkdir") and str(arguments[0]).startswith({hidden!r}):
        raise FileNotFoundError(2, "That is on the controller", str(arguments[0]))

sys.addaudithook(hide)
"""


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def _serving(command, log, ready, **keywords):
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **keywords)
    try:
        wait_until(lambda: ready in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        yield server
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """The path of an ssh_config, in which every host's name leads to a running sshd. Neither reads ~/.ssh."""
    program = shutil.which("sshd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if program is None:
        _lacking("sshd, from Debian's openssh-server")
    if os.geteuid() == 0 and not os.path.isdir("/run/sshd"):  # noqa: PTH112
        _lacking("the empty folder /run/sshd, without which sshd does not start as root")
    folder, port = tmp_path_factory.mktemp("sshd"), _free_port()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nPidFile none\n"
        "AuthenticationMethods publickey\nStrictModes no\nPermitUserRC no\nDisableForwarding yes\n"
    )
    (folder / "ssh_config").write_text(
        f"HostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile /dev/null\nUpdateHostKeys no\nBatchMode yes\n"
    )
    with _serving([program, "-D", "-e", "-f", folder / "sshd_config"], folder / "log", "Server listening"):
        yield folder / "ssh_config"


class Machine:
    """A copy of the project, with a cache, a data folder, packages and an environment of its own."""

    def __init__(self, home, project, env, ssh_config, servers):
        self.home, self.root, self.packages = home, home / "checkout", home / "site-packages"
        self.python = home / "python"
        self._ssh_config, self._servers = ssh_config, servers
        shutil.copytree(project.root, self.root, ignore=shutil.ignore_patterns("__pycache__", "calls.log"))
        self.packages.mkdir()
        (self.packages / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(hidden=str(project.root)))
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "MEMORYBENCH_CACHE": home / "cache",
            "MEMORYBENCH_DATA": home / "data",
            "PYTHONPATH": self.packages,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
            "PYTEST_ADDOPTS": _PLUGINS,
            "OPENBLAS_NUM_THREADS": 1,
            "HF_HUB_DISABLE_TELEMETRY": 1,
            "ORT_DISABLE_TELEMETRY": 1,
            **env,
        }
        command = shlex.join(["env", "-i", *(f"{name}={value}" for name, value in variables.items()), sys.executable])
        self.python.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self.python.chmod(0o755)

    def ssh(self, workers=1, chdir=None):
        """pytest's argument for so many workers on this machine."""
        spec = f"ssh={self.home.name}//ssh_config={self._ssh_config}//python={self.python}//chdir={chdir or self.root}"
        return f"--tx={workers}*{spec}" if workers > 1 else f"--tx={spec}"

    def socket(self):
        """Start execnet's socket server, which serves one worker after another. Return pytest's argument for it."""
        address = f"127.0.0.1:{_free_port()}"
        command = [self.python, "-u", "-m", "execnet.script.socketserver", address]
        self._servers.enter_context(_serving(command, self.home / "socket.log", "Accept loop", cwd=self.home))
        return f"--tx=socket={address}//chdir={self.root}"

    def calls(self, method):
        """As `Project.calls`, for the workers on this machine."""
        lines = [line for log in self.home.rglob("calls.log") for line in log.read_text().splitlines()]
        return [call for call in map(json.loads, lines) if call["method"] == method]


@pytest.fixture
def machines(project, sshd, tmp_path):
    """A function that makes a `Machine` from the project as it then is. Its keywords are environment variables.

    `project.pytest("-d", machines().ssh(), machines().ssh())` runs on two of them.
    """
    homes = (tmp_path / f"machine{number}" for number in itertools.count(1))
    with contextlib.ExitStack() as servers:
        yield lambda **env: Machine(next(homes), project, env, sshd, servers)
