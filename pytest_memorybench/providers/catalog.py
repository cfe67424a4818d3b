"""The built-in providers' names. A class is imported only when it is asked for."""

_PROVIDERS = "pytest_memorybench.providers"
_METHODS = "pytest_memorybench.methods"

BUILT_IN = {
    "bm25": f"{_PROVIDERS}.bm25:Bm25",
    "dense": f"{_PROVIDERS}.dense:Dense",
    "none": f"{_PROVIDERS}.plain:NoMemory",
    "recent": f"{_PROVIDERS}.plain:Recent",
    "full-context": f"{_PROVIDERS}.plain:FullContext",
    "mem0": f"{_PROVIDERS}.mem0:Mem0",
    "basic-memory": f"{_PROVIDERS}.basic_memory:BasicMemory",
    "graphiti": f"{_PROVIDERS}.graphiti:Graphiti",
    "langgraph": f"{_PROVIDERS}.langgraph:LangGraph",
    "hindsight": f"{_PROVIDERS}.hindsight:Hindsight",
    "mempalace": f"{_PROVIDERS}.mempalace:MemPalace",
    "mem0-cloud": f"{_PROVIDERS}.mem0_cloud:Mem0Cloud",
    "zep-cloud": f"{_PROVIDERS}.zep_cloud:ZepCloud",
    "supermemory": f"{_PROVIDERS}.supermemory:Supermemory",
    "core": f"{_PROVIDERS}.core_memory:Core",
    "memobase": f"{_PROVIDERS}.memobase:Memobase",
    "recordari": f"{_PROVIDERS}.recordari:Recordari",
    "basic-memory-cloud": f"{_PROVIDERS}.basic_memory_cloud:BasicMemoryCloud",
    "yourmemory": f"{_PROVIDERS}.yourmemory:YourMemory",
    "http": f"{_PROVIDERS}.generic_http:GenericHttp",
    "mcp": f"{_PROVIDERS}.generic_mcp:GenericMcp",
    "aml": f"{_PROVIDERS}.aml:Aml",
    "hybrid": f"{_METHODS}.hybrid:Hybrid",
    "hybrid-2": f"{_METHODS}.hybrid:Hybrid2",
    "memoryos": f"{_METHODS}.memoryos:MemoryOS",
    "temporal-graph": f"{_METHODS}.temporal_graph:TemporalGraph",
    "nemori": f"{_METHODS}.nemori:Nemori",
    "memora": f"{_METHODS}.memora:Memora",
    "facts": f"{_METHODS}.facts:Facts",
    "ebbinghaus": f"{_METHODS}.ebbinghaus:Ebbinghaus",
}
