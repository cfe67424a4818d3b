"""The time that the gateway adds to a model call, when it records and when it replays. The target is 5 ms.

    python -m benchmarks.gateway_overhead

The model is a loopback server in another process, which replies at once. Each prompt is sent to it directly and then
through the gateway, so that both see the same load. A prompt has the size of mem0's, and holds dates and UUIDs.
"""

import argparse
import http.client
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import uuid
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from tabulate import tabulate

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.models.runtime import runtime_for
from pytest_memorybench.recordings.tap import Tap
from tests.fake_openai import FakeOpenAI, Fault

TARGET_MS = 5.0
RULES = "\n".join(f"Rule {n}: keep each fact that the user states, in a sentence of its own, here." for n in range(430))
MESSAGE = {"role": "assistant", "content": json.dumps({"memory": [{"text": "Ana adopted a puppy on 8 May 2023."}]})}
REPLY = {
    "choices": [{"message": MESSAGE, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 8600, "completion_tokens": 20},
}


def serve(connection):
    with FakeOpenAI(lambda request: Fault(body=REPLY)) as server:
        connection.send(server.url)
        connection.recv()


def body(number):
    known = (f"{uuid.uuid4()}: on {day} May 2023 Ana told Ben about thing {number + day}." for day in range(1, 11))
    turn = "\n".join([f"Today is {datetime.now()}.", *known, f"Ana: this is message {number}."])
    return json.dumps(
        {"model": "m", "messages": [{"role": "system", "content": RULES}, {"role": "user", "content": turn}]}
    )


def timed(connection, content):
    started = time.perf_counter()
    connection.request(
        "POST", "/v1/chat/completions", content, {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    )
    reply = connection.getresponse()
    assert reply.status == 200 and reply.read()
    return (time.perf_counter() - started) * 1000


def measure(folder, url, mode, calls):
    """The milliseconds of each call: direct, and through the gateway."""
    settings = Settings(folder, folder, recordings=folder, record=mode)
    tap = Tap(settings, runtime_for(settings), ("data", "system", "history", 1), "mb-1", (), print)
    ways = [http.client.HTTPConnection(urlsplit(each).netloc) for each in (url, os.environ["OPENAI_BASE_URL"])]
    pairs = [[timed(way, content) for way in ways] for content in map(body, range(calls))]
    counts = tap.close(wait=True)
    assert (counts.paid, counts.replayed) == ((calls, 0) if mode == "new" else (0, calls))
    return zip(*pairs, strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=600, help="as many as a history of LoCoMo takes")
    calls = parser.parse_args().calls
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    os.environ["OPENAI_BASE_URL"] = url = ours.recv()
    os.environ["OPENAI_API_KEY"] = "unused"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, mode in (("recording", "new"), ("replaying", "none")):
            direct, through = measure(Path(folder), url, mode, calls)
            # A replay makes no request to the model, so all of its time is the gateway's.
            added = [b - a * (mode == "new") for a, b in zip(direct, through, strict=True)]
            medians = map(statistics.median, (direct, through, added))
            rows.append([name, *medians, statistics.quantiles(added, n=20)[-1]])
    print(f"{calls} calls of {len(body(0)) / 1000:.0f} KB, in milliseconds")
    print(tabulate(rows, ["", "direct", "through the gateway", "added, median", "added, p95"], floatfmt=".2f"))
    sys.exit(max(row[3] for row in rows) > TARGET_MS)


if __name__ == "__main__":
    main()
