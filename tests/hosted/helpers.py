from datetime import datetime

from pytest_memorybench import Query, Session, Turn
from pytest_memorybench.core.provider import new_namespace, new_run_id
from pytest_memorybench.providers.basic_memory_cloud import BasicMemoryCloud
from pytest_memorybench.providers.core_memory import Core
from pytest_memorybench.providers.mem0_cloud import Mem0Cloud
from pytest_memorybench.providers.memobase import Memobase
from pytest_memorybench.providers.recordari import Recordari
from pytest_memorybench.providers.supermemory import Supermemory
from pytest_memorybench.providers.zep_cloud import ZepCloud
from tests.hosted.fakes.core import CoreFake
from tests.hosted.fakes.mem0 import Mem0Fake
from tests.hosted.fakes.memobase import MemobaseFake
from tests.hosted.fakes.over_mcp import BasicMemoryFake, RecordariFake
from tests.hosted.fakes.supermemory import SupermemoryFake, SupermemoryOldFake
from tests.hosted.fakes.zep import ZepFake

SERVICES = {
    "mem0-cloud": (Mem0Cloud, Mem0Fake),
    "zep-cloud": (ZepCloud, ZepFake),
    "supermemory": (Supermemory, SupermemoryFake),
    "supermemory-old": (Supermemory, SupermemoryOldFake),
    "core": (Core, CoreFake),
    "memobase": (Memobase, MemobaseFake),
    "recordari": (Recordari, RecordariFake),
    "basic-memory-cloud": (BasicMemoryCloud, BasicMemoryFake),
}
MAY = datetime(2023, 5, 8, 13, 56)


def namespace():
    return new_namespace(new_run_id())


def session(*texts, name="D1", time=MAY):
    """Turns D1:1, D1:2 and so on, by Ann and Bo in turn."""
    voices = (("Bo", "assistant"), ("Ann", "user"))
    return Session(name, time, tuple(Turn(f"{name}:{n}", *voices[n % 2], text) for n, text in enumerate(texts, 1)))


def filled(provider, *texts, **options):
    provider.add(session(*texts, **options))
    provider.ready()
    return provider


def ask(provider, text, k=10):
    return provider.search(Query(text, None), k)
