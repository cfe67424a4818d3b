from tests.hosted.fakes.server import NOW, Fake, require, route


class CoreFake(Fake):
    write_path = "/add$"

    def __init__(self):
        super().__init__()
        self.failure = "FAILED"
        self.compacts = self.ignores_end_users = False
        self.invalidated = []

    @route("POST", "/api/v1/add")
    def add(self, request):
        body = request.body
        require(all(body.get(key) for key in ("episodeBody", "referenceTime", "source")), "a field is missing")
        require(len(body["episodeBody"]) >= 20, "the body is too short")
        about = {"source": body["source"].lower(), "sessionId": body.get("sessionId"), "unpaid": self.quota_spent}
        record = self.store(body.get("endUserId"), body["episodeBody"], about, body["referenceTime"])
        # A long body is called completed when its first chunk is.
        record.text = record.text[: 1800 * 4]
        return {"success": True, "id": f"job-{record.id}"}

    @route("GET", "/api/v1/documents")
    def documents(self, request):
        query = request.query
        wanted = {key: query[key] for key in ("source", "sessionId") if key in query}
        latest = {r.metadata["sessionId"]: r for r in self.records if wanted.items() <= r.metadata.items()}
        if "sessionId" in query:
            for record in latest.values():
                record.poll()
        listed = [record for record in latest.values() if record.polls < 2]  # a row appears late
        start = int(query.get("cursor", 0))
        end = start + int(query.get("limit", 25))
        sources = dict.fromkeys(record.metadata["source"] for record in self.records)
        return {
            "documents": [self._row(record) for record in listed[start:end]],
            "hasMore": end < len(listed),
            "nextCursor": str(end),
            "availableSources": [{"name": source, "slug": source} for source in sources],
        }

    @route("POST", "/api/v1/search")
    def search(self, request):
        body = request.body
        if not body.get("structured"):
            return "## Recalled Relevant Context"
        user = None if self.ignores_end_users else body.get("endUserIds", [None])[0]
        episodes = [
            {"uuid": r.metadata["sessionId"], "content": "A summary.", "isCompact": True, "createdAt": NOW}
            if self.compacts
            else {"uuid": r.id, "content": r.text, "relevanceScore": score, "createdAt": NOW}
            for r, score in self.ranked(user, body["query"], body.get("limit", 10))
        ]
        return {"episodes": episodes, "invalidatedFacts": self.invalidated}

    @route("DELETE", "/api/v1/documents/{}")
    def delete(self, request, document):
        self.records.remove(self.find(document))
        return {"success": True}

    def _row(self, record):
        end = "NO_CREDITS" if record.metadata["unpaid"] else self.failure if record.fails else "COMPLETED"
        status = "PROCESSING" if record.polls else end
        error = "extraction broke" if record.fails else None
        return {"id": record.id, "sessionId": record.metadata["sessionId"], "status": status, "error": error}
