"""A memory on sqlite-vec, in the two layouts of its manual."""

import sqlite3
import uuid
from contextlib import closing

import sqlite_vec

from benchmarks.real_bugs.adapters.common import DIMENSIONS, embed, memory, records


def _vector(text):
    return sqlite_vec.serialize_float32(embed(text))


class _Database:
    schema: str

    @classmethod
    def _connect(cls):
        db = sqlite3.connect("store.db", timeout=60)
        db.enable_load_extension(True)
        sqlite_vec.load(db)
        db.executescript(cls.schema)
        return db

    def __init__(self, namespace):
        self.user, self.db = namespace, self._connect()

    def forget(self, turn_id):
        self._remove("user = ? AND turn = ?", [self.user, turn_id])

    def delete(self):
        self._remove("user = ?", [self.user])

    def close(self):
        self.db.close()

    @classmethod
    def namespaces(cls):
        with closing(cls._connect()) as db:
            return [user for (user,) in db.execute("SELECT DISTINCT user FROM memories")]


class OneTable(_Database):
    """The user and the turn are metadata columns of the vectors' table."""

    schema = f"""
        CREATE VIRTUAL TABLE IF NOT EXISTS memories
        USING vec0(embedding float[{DIMENSIONS}], user text, turn text, +text text, +time text)"""

    def add(self, session):
        rows = [{**record, "user": self.user, "embedding": _vector(record["text"])} for record in records(session)]
        insert = (
            "INSERT INTO memories (embedding, user, turn, text, time) VALUES (:embedding, :user, :turn, :text, :time)"
        )
        with self.db:
            self.db.executemany(insert, rows)

    def search(self, query, k):
        nearest = (
            "SELECT text, turn, time FROM memories WHERE embedding MATCH ? AND k = ? AND user = ? ORDER BY distance"
        )
        return [memory(*row) for row in self.db.execute(nearest, [_vector(query.text), k, self.user])]

    def _remove(self, where, values):
        with self.db:
            self.db.execute(f"DELETE FROM memories WHERE {where}", values)


class TwoTables(_Database):
    """An ordinary table, joined to the vectors by id. Releases before 0.1.6 have no metadata columns."""

    schema = f"""
        CREATE TABLE IF NOT EXISTS memories (id TEXT PRIMARY KEY, user TEXT, turn TEXT, text TEXT, time TEXT);
        CREATE VIRTUAL TABLE IF NOT EXISTS vectors USING vec0(id text primary key, embedding float[{DIMENSIONS}])"""

    def add(self, session):
        with self.db:
            for record in records(session):
                row = {**record, "id": str(uuid.uuid4()), "user": self.user, "embedding": _vector(record["text"])}
                self.db.execute("INSERT INTO memories VALUES (:id, :user, :turn, :text, :time)", row)
                self.db.execute("INSERT INTO vectors (id, embedding) VALUES (:id, :embedding)", row)

    def search(self, query, k):
        nearest = """
            SELECT text, turn, time FROM memories JOIN vectors USING (id) WHERE user = ?
            ORDER BY vec_distance_cosine(embedding, ?), memories.rowid LIMIT ?"""
        return [memory(*row) for row in self.db.execute(nearest, [self.user, _vector(query.text), k])]

    def _remove(self, where, values):
        with self.db:
            ids = self.db.execute(f"SELECT id FROM memories WHERE {where}", values).fetchall()
            self.db.executemany("DELETE FROM vectors WHERE id = ?", ids)
            self.db.executemany("DELETE FROM memories WHERE id = ?", ids)
