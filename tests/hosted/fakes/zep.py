import uuid
from datetime import datetime

from tests.hosted.fakes.server import PAGE, Answer, Fake, require, route


class ZepFake(Fake):
    scheme = "Api-Key"
    prefix = "/api/v4"
    write_path = "/graphs/[^/]+/episodes$"

    def __init__(self):
        super().__init__()
        self.graphs, self.replies, self.deletions = {}, {}, {}
        self.failure = "failed"
        self.edge_extras = {}

    @route("POST", "/api/v4/graphs")
    def create(self, request):
        graph = str(uuid.uuid4())
        self.graphs[graph] = request.body.get("name")
        raise Answer(201, {"uuid": graph, "name": self.graphs[graph]})

    @route("POST", "/api/v4/graphs/list")
    def list_graphs(self, request):
        found = [{"uuid": g, "name": n} for g, n in self.graphs.items() if request.body.get("search", "") in n]
        return _page(request, found)

    @route("POST", "/api/v4/graphs/{}/episodes")
    def add(self, request, graph):
        if self.quota_spent:
            raise Answer(402, {"error": {"code": "payment_required", "message": "no credits", "request_id": "1"}})
        body, key = request.body, request.headers.get("Idempotency-Key") or uuid.uuid4()
        require(len(body["data"]) <= 10_000 and len(body.get("metadata", {})) <= 10, "too large")
        require(body.get("type", "text") in ("text", "json", "message"), "unknown type")
        if "reference_time" in body:
            require(datetime.fromisoformat(body["reference_time"].replace("Z", "+00:00")).tzinfo, "not RFC 3339")
        if key not in self.replies:
            record = self.store(self._name(graph), body["data"], body.get("metadata"), body.get("reference_time"))
            self.replies[key] = {"episode": _episode(record), "task": {"uuid": record.id, "status": "pending"}}
        raise Answer(202, self.replies[key])

    @route("GET", "/api/v4/tasks/{}")
    def task(self, request, task):
        if task.startswith("forget-"):
            self.records.remove(self.find(task.removeprefix("forget-")))
            return {"uuid": task, "status": "succeeded"}
        if task in self.deletions:
            self.remove(self.graphs.pop(self.deletions.pop(task)))
            return {"uuid": task, "status": "succeeded"}
        record = self.find(task)
        if left := record.poll():
            return {"uuid": task, "status": "processing" if left == 1 else "pending"}
        if record.fails:
            return {"uuid": task, "status": self.failure, "error": {"message": "extraction broke"}}
        return {"uuid": task, "status": "succeeded"}

    @route("GET", "/api/v4/graphs/{}/episodes/{}")
    def episode(self, request, graph, episode):
        return _episode(self.find(episode))

    @route("POST", "/api/v4/graphs/{}/search/(edges|episodes)")
    def search(self, request, graph, scope):
        require(len(request.body["query"]) <= 400 and int(request.query.get("page_size", 10)) <= 50, "too large")
        hits = self.ranked(self._name(graph), request.body["query"], None)
        return _page(request, [self._edge(r) if scope == "edges" else _episode(r) for r, _ in hits])

    @route("POST", "/api/v4/graphs/{}/(edges|episodes|nodes|observations)/list")
    def list_items(self, request, graph, kind):
        own = [record for record in self.records[::-1] if record.space == self._name(graph)]
        nodes = [{"uuid": text, "name": "Ann", "summary": text} for text in self.summaries]
        items = {"edges": map(self._edge, own), "episodes": map(_episode, own), "nodes": nodes, "observations": []}
        request.query["page_size"] = PAGE
        return _page(request, list(items[kind]))

    @route("DELETE", "/api/v4/graphs/{}")
    def delete(self, request, graph):
        self._name(graph)
        self.deletions[f"deletion-{graph}"] = graph
        raise Answer(202, {"task": {"uuid": f"deletion-{graph}", "status": "pending"}})

    @route("DELETE", "/api/v4/graphs/{}/episodes/{}")
    def delete_episode(self, request, graph, episode):
        raise Answer(202, {"task": {"uuid": f"forget-{self.find(episode).id}", "status": "pending"}})

    def _edge(self, record):
        fields = {"fact": record.text, "valid_at": record.time, "episode_uuids": [record.id], **self.edge_extras}
        return {"uuid": f"edge-{record.id}", **fields}

    def _name(self, graph):
        require(graph in self.graphs, "no such graph", 404)
        return self.graphs[graph]


def _episode(record):
    fields = {"content": record.text, "metadata": record.metadata, "reference_time": record.time}
    return {"uuid": record.id, "processed": not record.polls, **fields}


def _page(request, items):
    start = int(request.query.get("cursor") or 0)
    end = start + int(request.query.get("page_size") or PAGE)
    return {"items": items[start:end] or None, "next_cursor": str(end) if end < len(items) else None}
