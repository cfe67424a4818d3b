from tests.hosted.fakes.server import NOW, PAGE, Answer, Fake, page_of, require, route


class Mem0Fake(Fake):
    scheme = "Token"
    write_path = "/add/$"

    def __init__(self):
        super().__init__()
        self.users, self.events, self.deletions = [], {}, {}

    @route("GET", "/v1/ping/")
    def ping(self, request):
        return {"status": "ok", "org_id": "org", "project_id": "project", "user_email": "user@example.com"}

    @route("POST", "/v3/memories/add/")
    def add(self, request):
        if self.quota_spent:
            raise Answer(413, {"detail": "Memory quota exceeded"})
        body, infer = request.body, request.body.get("infer", True)
        require(body.get("user_id"), "an entity id is required")
        require(type(body.get("timestamp", 0)) is int, "timestamp must be whole seconds")
        require(all(m["role"] in ("user", "assistant", "system") for m in body["messages"]), "unknown role")
        self.users = list(dict.fromkeys([*self.users, body["user_id"]]))
        made = [
            self.store(body["user_id"], m["content"], body.get("metadata"), body.get("timestamp"), None if infer else 0)
            for m in body["messages"]
        ]
        self.events[made[0].id] = made
        results = {} if infer else {"results": [{"id": r.id, "data": {"memory": r.text}, "event": "ADD"} for r in made]}
        return {"status": "PENDING" if infer else "SUCCEEDED", "event_id": made[0].id, **results}

    @route("GET", "/v1/event/{}/")
    def event(self, request, event):
        if event in self.deletions:
            self.remove(self.deletions[event])
            return {"status": "SUCCEEDED", "results": []}
        if left := max([record.poll() for record in self.events[event]]):
            return {"status": "RUNNING" if left == 1 else "PENDING"}
        failed = any(record.fails for record in self.events[event])
        return {"status": "FAILED", "error": "extraction broke"} if failed else {"status": "SUCCEEDED", "results": []}

    @route("POST", "/v3/memories/search/")
    def search(self, request):
        body = request.body
        require("user_id" not in body and body.get("query") and 1 <= body.get("top_k", 10) <= 1000, "bad search")
        hits = self.ranked(body["filters"]["user_id"], body["query"], body.get("top_k", 10), body.get("threshold", 0.1))
        return {
            "results": [
                {"id": r.id, "memory": r.text, "score": score, "metadata": r.metadata or None, "created_at": NOW}
                for r, score in hits
            ]
        }

    @route("POST", "/v3/memories/")
    def memories(self, request):
        number = int(request.query.get("page", 1))
        own = [
            {"id": r.id, "memory": r.text, "metadata": r.metadata, "created_at": NOW}
            for r in self.records[::-1]
            if r.space == request.body["filters"]["user_id"]
        ]
        return {
            "count": len(own),
            "next": "more" if number * PAGE < len(own) else None,
            "results": page_of(own, number),
        }

    @route("DELETE", "/v1/memories/{}/")
    def delete_memory(self, request, memory):
        self.records.remove(self.find(memory))
        return {"message": "Memory deleted."}

    @route("DELETE", "/v1/memories/")
    def delete_memories(self, request):
        user = request.query["user_id"]
        if user == "*":
            self.records = []
        self.deletions[f"deletion-{user}"] = user
        return {"message": "Delete in progress.", "event_id": f"deletion-{user}"}

    @route("DELETE", "/v2/entities/user/{}/")
    def delete_user(self, request, user):
        require(user in self.users, "not found", 404)
        self.users.remove(user)
        return {"message": "Entity deleted."}

    @route("GET", "/v1/entities/")
    def entities(self, request):
        number = int(request.query.get("page", 1))
        following = f"{self.host}/v1/entities/?page={number + 1}" if number * PAGE < len(self.users) else None
        return {"next": following, "results": [{"name": n, "type": "user"} for n in page_of(self.users, number)]}
