import gzip
import importlib
import socket
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from pytest_memorybench.datasets import download, progress
from pytest_memorybench.datasets.download import DownloadError, cached, ensure
from pytest_memorybench.support import clock
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import data_dir
from tests.datasets.samples import served

CONTENT = bytes(range(250)) * 4


@pytest.fixture
def pin(server):
    return served(server, "set/file.json", CONTENT)


def put(name, content):
    path = data_dir() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_a_file_is_fetched_once_through_a_redirect(server, pin, capsys):
    server.redirects["moved"] = pin.path
    for _ in range(2):
        assert ensure(replace(pin, url=f"{server.url}/moved")).read_bytes() == CONTENT
    assert [name for name, _ in server.requests] == ["moved", pin.path]
    assert capsys.readouterr().err.count("Downloading set/file.json") == 1


def test_eight_processes_download_once(server, pin):
    code = (
        "from pytest_memorybench.datasets.download import Pin, ensure\n"
        f"print(flush=True); input(); print(len(ensure({pin!r}).read_bytes()))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    workers = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(8)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.write(b"\n")
        worker.stdin.flush()
    assert [int(worker.communicate()[0]) for worker in workers] == [1000] * 8
    assert len(server.requests) == 1


def test_progress_goes_to_the_listener(pin, monkeypatch, capsys):
    lines = []
    monkeypatch.setattr(progress, "_EVERY_SECONDS", 0)
    progress.set_progress(lines.append)
    try:
        ensure(pin)
    finally:
        progress.set_progress(None)
    assert lines[-1] == "  set/file.json: 0.0 MB of 0.0 MB"
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("hashed", [True, False])
def test_a_broken_download_is_not_cached_and_resumes(server, pin, hashed):
    pin = pin if hashed else replace(pin, size=None, sha256=None)
    server.cut = 200
    with pytest.raises(DownloadError, match=r"set/file\.json: the connection broke off"):
        ensure(pin)
    assert cached(pin) is None
    assert ensure(pin).read_bytes() == CONTENT
    assert [asked for _, asked in server.requests] == [None, "bytes=200-", "bytes=400-", "bytes=600-", "bytes=800-"]


@pytest.mark.parametrize("left", [b"wrong", CONTENT[:300], CONTENT, CONTENT + b"more"], ids=len)
@pytest.mark.parametrize("ranges", [True, False])
def test_whatever_an_earlier_run_left_the_result_is_right(server, pin, left, ranges):
    server.ranges = ranges
    partial = put("set/file.json.part", left)
    assert ensure(pin).read_bytes() == CONTENT
    assert not partial.exists()


def test_without_a_network_the_message_says_where_to_put_the_file(pin):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/file.json"
        with pytest.raises(DownloadError, match="no connection") as caught:
            ensure(replace(pin, url=url))
    assert url in str(caught.value)
    assert f"save it as {data_dir() / 'set' / 'file.json'}" in str(caught.value)


def test_another_file_than_the_pinned_one_is_set_aside(server, pin):
    server.files[pin.path] = b"changed"
    with pytest.raises(DownloadError, match=rf"not {pin.sha256}.*file\.json\.rejected.*--mb-data"):
        ensure(pin)
    assert cached(pin) is None
    assert (data_dir() / "set/file.json.rejected").read_bytes() == b"changed"


def test_a_login_page_and_an_endless_file_are_refused(server, pin):
    server.files[pin.path] = b"x" * 1_100_000
    with pytest.raises(DownloadError, match="more than 1,002,000 bytes"):
        ensure(pin)
    server.content_type = "text/html; charset=utf-8"
    with pytest.raises(DownloadError, match="web page"):
        ensure(replace(pin, size=None, sha256=None))
    assert cached(pin) is None


@pytest.mark.parametrize("always_hashed", [0, 10_000])
def test_a_cached_file_that_was_edited_is_refused_and_kept(pin, monkeypatch, always_hashed):
    monkeypatch.setattr(download, "_ALWAYS_HASHED", always_hashed)
    ensure(pin).write_bytes(b"mine")
    with pytest.raises(UsageError, match=r"not the pinned file.*Delete it.*--mb-data"):
        ensure(pin)
    assert cached(pin).read_bytes() == b"mine"


@pytest.mark.parametrize(("name", "pack"), [("set/file.json", bytes), ("set/file.json.gz", gzip.compress)])
def test_a_full_data_folder_is_only_read(server, pin, name, pack):
    path = put(name, pack(CONTENT))
    assert ensure(pin) == path
    assert list(path.parent.iterdir()) == [path]
    assert server.requests == []


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_waited_for_as_long_as_it_asks(server, pin, monkeypatch, status):
    pauses = []
    monkeypatch.setattr(clock, "sleep", pauses.append)
    server.refusals = [(status, {"Retry-After": 7}), (status, {"Retry-After": 86_400})]
    with pytest.raises(DownloadError, match=f"HTTP {status} and asked to wait 86,400 s"):
        ensure(pin)
    server.refusals = [(status, {"Retry-After": 3})]
    assert (ensure(pin).read_bytes(), pauses) == (CONTENT, [7, 3])


def test_the_hubs_endpoint_and_token_are_used_for_the_hub_alone(server, pin, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/")
    monkeypatch.setenv("HF_TOKEN", "hf_a-secret-token\n")
    on_hub = replace(pin, path="other.json", url=f"https://huggingface.co/{pin.path}")
    server.refusals = [(401, {})]
    with pytest.raises(DownloadError, match="HF_TOKEN is missing or not valid"):
        ensure(on_hub)
    assert ensure(on_hub).read_bytes() == ensure(pin).read_bytes()
    assert server.authorizations == ["Bearer hf_a-secret-token", "Bearer hf_a-secret-token", None]


@pytest.mark.parametrize(
    ("scheme", "advice"), [("socks5", r"pip install 'httpx\[socks\]'"), ("socks4", "proxy variables")]
)
def test_a_proxy_that_cannot_be_used_says_what_to_do(server, pin, monkeypatch, scheme, advice):
    # httpcore looks for socksio once, when it is imported.
    importlib.import_module("httpcore")
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("all_proxy", server.url.replace("http://", f"{scheme}://me:hunter2@"))
    with pytest.raises(DownloadError, match=advice) as caught:
        ensure(pin)
    assert "hunter2" not in str(caught.value)


def test_a_file_comes_through_a_socks_proxy(server, pin, monkeypatch):
    def serve(listener):
        """Agree to SOCKS5's greeting and its request to connect, then let the file server take the connection."""
        client, address = listener.accept()
        for reply in (b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6)):
            client.recv(300)
            client.sendall(reply)
        server.process_request(client, address)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = threading.Thread(target=serve, args=(listener,), daemon=True)
        proxy.start()
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", "")
        monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        assert ensure(pin).read_bytes() == CONTENT
        proxy.join(5)
        assert not proxy.is_alive()


def test_a_data_folder_that_cannot_be_written_to(pin):
    put("set", b"a file where the folder should be")
    with pytest.raises(DownloadError, match=r"cannot be written to.*MEMORYBENCH_DATA"):
        ensure(pin)
