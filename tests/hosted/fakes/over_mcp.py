"""The services that are reached over MCP."""

import json

from tests.hosted.fakes.server import PAGE, Answer, Fake, page_of, require, route


class ToolFailure(Exception):
    pass


class McpFake(Fake):
    """Each method `tool_NAME` is a tool."""

    write_tool = search_tool = None

    def is_write(self, request):
        return _tool(request) == self.write_tool

    def is_search(self, request):
        return _tool(request) == self.search_tool

    @route("GET", "/mcp")
    def stream(self, request):
        raise Answer(405)

    @route("POST", "/mcp")
    def rpc(self, request):
        message = request.body
        if "id" not in message:
            raise Answer(202, b"")
        require(not (self.quota_spent and self.is_write(request)), "payment required", 402)
        params, reply = message.get("params", {}), {"jsonrpc": "2.0", "id": message["id"]}
        if message["method"] == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "fake", "version": "1.5.0"}}
            return reply | {"result": {"protocolVersion": params["protocolVersion"], **about}}
        if message["method"] == "tools/list":
            names = [name[5:] for name in dir(self) if name.startswith("tool_") and getattr(self, name)]
            return reply | {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}}
        if message["method"] != "tools/call":
            return reply | {"error": {"code": -32601, "message": "Method not found"}}
        try:
            value, failed = getattr(self, f"tool_{params['name']}")(**params["arguments"]), False
        except ToolFailure as failure:
            value, failed = str(failure), True
        text = value if isinstance(value, str) else json.dumps(value)
        return reply | {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}


class RecordariFake(McpFake):
    prefix = "/mcp"
    write_tool, search_tool = "remember", "search"

    def __init__(self):
        super().__init__()
        self.archived = []
        self.ignores_domain = False

    def tool_remember(self, domain, label, description="", why_matters="", tags="", node_kind="", occurred_at=None):
        if occurred_at and not why_matters:
            raise ToolFailure("occurred_at requires why_matters")
        if self.failing_word and self.failing_word in description:
            raise ToolFailure("extraction broke")
        about = {"label": label, "description": description, "why_matters": why_matters, "tags": tags}
        return {"memory": {"id": self.store(domain, description, about, occurred_at).id}}

    def tool_search(self, query, domain=None, limit=10):
        hits = self.ranked(None if self.ignores_domain else domain, query, min(limit, 500))
        return {"nodes": [_lean(record) for record, _ in hits] or None, "edges": None, "truncated": False}

    def tool_recent(self, domain=None, limit=10):
        listed = [r for r in self.records[::-1] if not r.poll() and (self.ignores_domain or domain in (None, r.space))]
        return {"nodes": [_lean(record) for record in listed[: min(limit, 200)]] or None}

    def tool_history(self, domain=None, limit=20):
        return [_lean(r) for r in self.records if self.ignores_domain or domain in (None, r.space)][: min(limit, 500)]

    def tool_recall(self, id):
        return {"node": _node(self.find(id))}

    def tool_forget(self, id, reason=None, purge=False):
        if not purge:
            self.archived.append(self.find(id))
            self.records.remove(self.archived[-1])
        elif id not in [record.id for record in self.archived]:
            raise ToolFailure("only an archived node can be purged")
        else:
            self.archived = [record for record in self.archived if record.id != id]
        return "Done."

    def tool_audit(self, mode, domain=None, limit=10):
        return {"nodes": [_node(record) for record in self.archived if domain in (None, record.space)][:limit]}

    def tool_domains(self):
        return {"domains": self.spaces(), "aliases": []}


class BasicMemoryFake(McpFake):
    write_tool, search_tool = "write_note", "search_notes"

    def __init__(self):
        super().__init__()
        self.projects = []
        self.search_fails = False

    def tool_create_memory_project(self, project_name, project_path, output_format="text"):
        self.projects = list(dict.fromkeys([*self.projects, project_name]))
        return {"name": project_name, "external_id": f"id-{project_name}"} if output_format == "json" else "Created."

    def tool_list_memory_projects(self, output_format="text"):
        projects = [{"name": name, "external_id": f"id-{name}"} for name in self.projects]
        return {"projects": projects} if output_format == "json" else "\n".join(self.projects)

    def tool_delete_project(self, project_name, delete_notes=False):
        self.projects.remove(self._known(project_name))
        self.remove(project_name)
        return "Deleted."

    def tool_write_note(self, project, title, content, directory, metadata=None, output_format="text"):
        path = f"{directory}/{title}.md"
        if any((record.space, record.metadata["path"]) == (project, path) for record in self.records):
            return {"error": "NOTE_ALREADY_EXISTS", "file_path": None}
        if self.failing_word and self.failing_word in content:
            raise ToolFailure("extraction broke")
        self.store(self._known(project), content, {"path": path, "title": title}, (metadata or {}).get("created"))
        return {"permalink": path[:-3], "file_path": path, "action": "created"} if output_format == "json" else "Done."

    def tool_delete_note(self, project, identifier, output_format="text"):
        found = [r for r in self.records if (r.space, r.metadata["title"]) == (project, identifier)]
        self.records = [record for record in self.records if record not in found]
        return {"deleted": bool(found)} if output_format == "json" else bool(found)

    def tool_search_notes(self, project, query=None, page=1, page_size=10, min_similarity=0.55, **options):
        if self.search_fails or options.get("output_format") != "json":
            return "# Search Failed\n\nTry again."
        if query is None:
            hits, page_size = self.ranked(self._known(project), "", None), min(page_size, PAGE)
        else:
            hits = self.ranked(self._known(project), query, 100, min_similarity)
        results = [
            {"title": r.metadata["title"], "score": s, "file_path": r.metadata["path"], "content": r.text[:4000]}
            for r, s in hits
        ]
        return {
            "results": page_of(results, page, page_size),
            "has_more": page * page_size < len(hits),
            "total": len(hits),
        }

    @route("GET", "/proxy/v2/projects/id-{}/status")
    def status(self, request, project):
        left = max([record.poll() for record in self.records if record.space == project], default=2)
        return {"readiness": {"phase": ("idle", "pending", "never_indexed")[min(left, 2)]}}

    def _known(self, project):
        if project not in self.projects:
            raise ToolFailure(f"Project {project!r} not found")
        return project


def _tool(request):
    return (request.body or {}).get("params", {}).get("name")


def _lean(record):
    return {"id": record.id, "label": record.metadata["label"], "occurred_at": record.time}


def _node(record):
    return {"id": record.id, "domain": record.space, "occurred_at": record.time, **record.metadata}
