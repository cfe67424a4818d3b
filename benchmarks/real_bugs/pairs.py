"""The pairs of releases. They were chosen before any was run: add to them, and never drop one for its verdict."""

from typing import NamedTuple


class System(NamedTuple):
    """A package as a team would set it up, in whichever release."""

    name: str
    package: str
    # In `adapters/`, as MODULE:CLASS.
    adapter: str
    options: tuple[str, ...] = ()
    # What both releases need, beyond this project's extras `mem0` and `langgraph`.
    needs: tuple[str, ...] = ()


class Pair(NamedTuple):
    system: System
    good: str
    bad: str
    bug: str
    link: str
    # Whether the bug was known when the gate's checks were written.
    known: bool = False


FAISS = ("faiss-cpu==1.16.1",)
# Where the bug is not in `delete_all`, the adapter calls that until the user is gone.
DRAIN = "drain=true"
MEM0_QDRANT = System("mem0 with Qdrant", "mem0ai", "mem0:Mem0", ("store=qdrant",))
MEM0_DRAINED = MEM0_QDRANT._replace(options=("store=qdrant", DRAIN))
MEM0_CHROMA = System("mem0 with Chroma", "mem0ai", "mem0:Mem0", ("store=chroma", DRAIN), ("chromadb==1.5.9",))
MEM0_FAISS = System("mem0 with FAISS", "mem0ai", "mem0:Mem0", ("store=faiss", DRAIN), FAISS)
MEM0_COSINE = System(
    "mem0 with FAISS, cosine",
    "mem0ai",
    "mem0:Mem0",
    ("store=faiss", "distance=cosine", "unit_length=false", DRAIN),
    FAISS,
)
LANGGRAPH_SQLITE = System(
    "LangGraph SqliteStore",
    "langgraph-checkpoint-sqlite",
    "langgraph:OnDisk",
    (),
    ("aiosqlite==0.22.1", "sqlite-vec==0.1.9"),
)
LANGGRAPH_MEMORY = System("LangGraph InMemoryStore", "langgraph-checkpoint", "langgraph:InMemory")
QDRANT_HYBRID = System("Qdrant local, hybrid", "qdrant-client", "qdrant:Hybrid")
QDRANT_KEYWORDS = System("Qdrant local, keywords", "qdrant-client", "qdrant:Keywords")
VEC_METADATA = System("sqlite-vec, metadata columns", "sqlite-vec", "sqlite_vec:OneTable")
VEC_JOINED = System("sqlite-vec, joined table", "sqlite-vec", "sqlite_vec:TwoTables")

MEM0 = "https://github.com/mem0ai/mem0"
LANGGRAPH = "https://github.com/langchain-ai/langgraph"
QDRANT = "https://github.com/qdrant/qdrant-client"
VEC = "https://github.com/asg017/sqlite-vec"

PAIRS = (
    Pair(LANGGRAPH_SQLITE, "3.1.1", "3.1.0", "user1 reads the memories of user12", f"{LANGGRAPH}/pull/8478", True),
    Pair(LANGGRAPH_MEMORY, "2.1.2", "2.1.1", "non-ASCII text is embedded as escapes", f"{LANGGRAPH}/issues/5946"),
    Pair(VEC_METADATA, "0.1.9", "0.1.8", "DELETE fails on a long metadata text", f"{VEC}/issues/274"),
    Pair(VEC_JOINED, "0.1.2", "0.1.1", "DELETE fails with a text primary key", f"{VEC}/issues/77"),
    Pair(QDRANT_HYBRID, "1.19.1", "1.19.0", "a fusion query ignores its filter", f"{QDRANT}/issues/1372"),
    Pair(QDRANT_KEYWORDS, "1.19.1", "1.19.0", "deleted points still count in the IDF", f"{QDRANT}/pull/1427"),
    Pair(MEM0_QDRANT, "1.0.6", "1.0.5", "deleting one user wipes all", f"{MEM0}/issues/3928", True),
    Pair(MEM0_DRAINED, "1.0.8", "1.0.7", "the store is wiped when it is opened again", f"{MEM0}/issues/4473"),
    Pair(MEM0_QDRANT, "2.0.15", "2.0.14", "deleting a user removes only 100 memories", f"{MEM0}/issues/6627"),
    Pair(MEM0_FAISS, "1.0.9", "1.0.8", "deleted vectors stay in the index", f"{MEM0}/pull/4178", True),
    Pair(MEM0_FAISS, "2.0.7", "2.0.6", "another user's memories crowd out mine", f"{MEM0}/issues/7416", True),
    Pair(MEM0_COSINE, "2.0.11", "2.0.10", "vectors are not normalised", f"{MEM0}/pull/5960", True),
    Pair(MEM0_CHROMA, "1.0.11", "2.0.0", "a distance is ranked as a similarity", f"{MEM0}/issues/4999", True),
)
