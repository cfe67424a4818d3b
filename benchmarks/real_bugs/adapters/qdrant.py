"""A memory on Qdrant's local mode: one collection, with the user in each point's payload."""

import uuid

from qdrant_client import QdrantClient, models

from benchmarks.real_bugs.adapters.common import DIMENSIONS, Shared, embed, hashed_words, memory, records

_NAME = "memories"


def _open():
    client = QdrantClient(path="store", force_disable_check_same_thread=True)
    if not client.collection_exists(_NAME):
        client.create_collection(
            _NAME,
            vectors_config={"dense": models.VectorParams(size=DIMENSIONS, distance=models.Distance.COSINE)},
            sparse_vectors_config={"words": models.SparseVectorParams(modifier=models.Modifier.IDF)},
        )
    return client


_CLIENT = Shared(_open, QdrantClient.close)


def _sparse(text):
    words = sorted(hashed_words(text))
    return models.SparseVector(indices=words, values=[1.0] * len(words))


def _where(**fields):
    return models.Filter(
        must=[models.FieldCondition(key=key, match=models.MatchValue(value=value)) for key, value in fields.items()]
    )


class Keywords:
    def __init__(self, namespace):
        self.user, self.client = namespace, _CLIENT.acquire()

    def add(self, session):
        points = [
            models.PointStruct(
                id=str(uuid.uuid4()),
                vector={"dense": embed(record["text"]), "words": _sparse(record["text"])},
                payload={"user": self.user, **record},
            )
            for record in records(session)
        ]
        self.client.upsert(_NAME, points)

    def _ranking(self, text, k):
        return {"query": _sparse(text), "using": "words"}

    def search(self, query, k):
        found = self.client.query_points(
            _NAME, query_filter=_where(user=self.user), limit=k, **self._ranking(query.text, k)
        )
        return [memory(hit.payload["text"], hit.payload["turn"], hit.payload["time"]) for hit in found.points]

    def forget(self, turn_id):
        self.client.delete(_NAME, _where(user=self.user, turn=turn_id))

    def delete(self):
        self.client.delete(_NAME, _where(user=self.user))

    def close(self):
        _CLIENT.release()

    @classmethod
    def namespaces(cls):
        with _CLIENT.borrowed() as client:
            return sorted({point.payload["user"] for point in client.scroll(_NAME, limit=100_000)[0]})


class Hybrid(Keywords):
    def _ranking(self, text, k):
        halves = [
            models.Prefetch(query=embed(text), using="dense", limit=k),
            models.Prefetch(query=_sparse(text), using="words", limit=k),
        ]
        return {"prefetch": halves, "query": models.FusionQuery(fusion=models.Fusion.RRF)}
