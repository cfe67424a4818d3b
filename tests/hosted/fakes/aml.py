"""A server with the Agent Memory Leaderboard's two requests."""

from tests.hosted.fakes.server import NOW, Fake, require, route


class AmlFake(Fake):
    write_path = "^/add$"

    @route("POST", "/add")
    def add(self, request):
        ids = {name: request.body[name] for name in ("request_id", "user_id", "session_id")}
        require(request.body["messages"], "no messages", 422)
        for message in request.body["messages"]:
            require(message["role"] in ("user", "assistant") and message["content"], "bad message", 422)
            self.store(ids["user_id"], message["content"], time=message.get("timestamp", NOW), polls=0)
        return {"success": True, **ids}

    @route("POST", "/search")
    def search(self, request):
        hits = self.ranked(request.body["user_id"], request.body["query"], request.body["top_k"])
        return {"data": [{"id": r.id, "content": r.text, "score": score, "created_at": r.time} for r, score in hits]}
