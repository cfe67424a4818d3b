import json
import uuid

from tests.hosted.fakes.server import KEY, NOW, Answer, Fake, route


def _ok(data=None):
    return {"data": data, "errno": 0, "errmsg": ""}


def _require(condition, errno, message):
    if not condition:
        raise Answer(200, {"data": None, "errno": errno, "errmsg": message})


class MemobaseFake(Fake):
    write_path = "/blobs/insert/"

    def __init__(self):
        super().__init__()
        self.users, self.buffers = {}, {}
        self.embeds = True

    def authorize(self, request):
        _require(request.headers.get("Authorization") == f"Bearer {KEY}", 401, "Unauthorized")

    @route("GET", "/api/v1/healthcheck")
    def health(self, request):
        return _ok()

    @route("POST", "/api/v1/users")
    def create(self, request):
        user = request.body.get("id") or str(uuid.uuid4())
        _require(uuid.UUID(user).version in (4, 5), 422, "not a UUID of version 4 or 5")
        _require(user not in self.users, 500, "duplicate key")
        self.users[user], self.buffers[user] = request.body.get("data"), []
        return _ok({"id": user})

    @route("GET", "/api/v1/users/{}")
    def user(self, request, user):
        return _ok({"data": self.users[self._known(user)]})

    @route("PUT", "/api/v1/users/{}")
    def update(self, request, user):
        self.users[self._known(user)] = request.body["data"]
        return _ok({"id": user})

    @route("DELETE", "/api/v1/users/{}")
    def delete(self, request, user):
        del self.users[self._known(user)]
        self.remove(user)
        return _ok()

    @route("DELETE", "/api/v1/users/event/{}/{}")
    def delete_event(self, request, user, event):
        self.records.remove(self.find(event))
        return _ok()

    @route("GET", "/api/v1/project/users")
    def all_users(self, request):
        start = int(request.query.get("offset", 0))
        return _ok(
            {"users": [{"id": user} for user in self.users][start : start + int(request.query.get("limit", 10))]}
        )

    @route("POST", "/api/v1/blobs/insert/{}")
    def insert(self, request, user):
        _require(not self.quota_spent, 503, "Your project reaches its token limit")
        messages = request.body["blob_data"]["messages"]
        _require(all(message["role"] in ("user", "assistant") for message in messages), 422, "unknown role")
        buffer = self.buffers[self._known(user)]
        buffer.append(messages)
        full = sum(len(message["content"]) for blob in buffer for message in blob) >= 1024 * 4
        return _ok({"id": str(uuid.uuid4()), "chat_results": self._flush(user, request) if full else []})

    @route("POST", "/api/v1/users/buffer/{}/chat")
    def flush(self, request, user):
        return _ok(self._flush(self._known(user), request))

    @route("GET", "/api/v1/users/buffer/capacity/{}/chat")
    def capacity(self, request, user):
        own = [record for record in self.records if record.space == user]
        if request.query["status"] == "idle":
            return _ok({"ids": [str(uuid.uuid4()) for _ in self.buffers[user]]})
        if request.query["status"] == "processing":
            return _ok({"ids": [record.id for record in own if record.poll()]})
        return _ok({"ids": [record.id for record in own if record.fails and not record.polls]})

    @route("GET", "/api/v1/users/(event|event_gist)/search/{}")
    def search(self, request, kind, user):
        _require(self.embeds, 501, "Event embedding is not enabled")
        query = request.query
        hits = self.ranked(
            user, query["query"], int(query.get("topk", 10)), float(query.get("similarity_threshold", 0.2))
        )
        if kind == "event_gist":
            gists = [{"id": str(uuid.uuid4()), "gist_data": {"content": r.text}, "similarity": s} for r, s in hits]
            return _ok({"gists": gists})
        events = [
            {"id": r.id, "event_data": {"event_tip": r.text, "profile_delta": []}, "similarity": s, "created_at": NOW}
            for r, s in hits
        ]
        return _ok({"events": events})

    @route("GET", "/api/v1/users/event/{}")
    def events(self, request, user):
        own = [record for record in self.records[::-1] if record.space == user][: int(request.query.get("topk", 10))]
        return _ok({"events": [{"id": r.id, "event_data": {"event_tip": r.text}, "created_at": NOW} for r in own]})

    @route("GET", "/api/v1/users/profile/{}")
    def profile(self, request, user):
        return _ok({"profiles": [{"id": text, "content": text, "created_at": NOW} for text in self.summaries]})

    @route("GET", "/api/v1/users/context/{}")
    def context(self, request, user):
        chats = json.loads(request.query.get("chats_str", "[]"))
        hits = self.ranked(user, chats[-1]["content"], 1) if chats else []
        return _ok({"context": "\n".join(["# Profile", *(record.text for record, _ in hits)])})

    def _flush(self, user, request):
        messages = [message for blob in self.buffers[user] for message in blob]
        self.buffers[user] = []
        if not messages:
            return []
        text = "\n".join(f"{m.get('alias') or m['role']}: {m['content']}" for m in messages)[-16_384 * 4 :]
        record = self.store(user, text, time=messages[0].get("created_at"))
        return [{"event_id": record.id}] if request.query.get("wait_process", "").lower() == "true" else None

    def _known(self, user):
        _require(user in self.users, 404, f"User {user} not found")
        return user
