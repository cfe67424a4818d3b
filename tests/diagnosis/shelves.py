"""A history about boxes, and a provider whose faults a test chooses. Each question is about one turn."""

import json
import random
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from pytest_memorybench import Memory

SESSIONS, TURNS = 20, 4
END = datetime(2025, 6, 1, 9)


def shelves(histories=2):
    """In LoCoMo's layout. Sessions are ten days apart, and question n asks about box n, which turn n names."""
    samples = []
    for history in range(histories):
        conversation, questions = {"speaker_a": "Ana", "speaker_b": "Bo"}, []
        for session in range(1, SESSIONS + 1):
            day = END - timedelta(days=10 * (SESSIONS - session))
            conversation[f"session_{session}_date_time"] = f"9:00 am on {day.day} {day:%B}, {day.year}"
            turns = conversation[f"session_{session}"] = []
            for place in range(TURNS):
                box, turn = (session - 1) * TURNS + place, f"D{session}:{place + 1}"
                text = f"In room{history} the box{box} holds thing{box} for now."
                turns.append({"speaker": ("Ana", "Bo")[place % 2], "dia_id": turn, "text": text})
                question = f"What is in box{box} today?"
                questions.append({"question": question, "answer": f"thing{box}", "evidence": [turn], "category": 4})
        samples.append({"sample_id": f"h{history}", "conversation": conversation, "qa": questions})
    return json.dumps(samples)


class Shelf:
    """Returns the turn that names the query's box, and then the history's last two. The fault is in `fault.txt`."""

    deterministic = True

    def __init__(self, namespace, fault=None):
        self.fault = fault or (Path("fault.txt").read_text() if Path("fault.txt").exists() else "")
        self.memories = []

    def add(self, session):
        with Path("added.log").open("a") as log:
            log.write(session.turns[0].text.split()[1] + "\n")
        for place, turn in enumerate(session.turns):
            dropped = {
                "old": (END - session.time).days > 30,
                "bo": turn.speaker == "Bo",
                "first": place == 0,
                "room1": "room1" in turn.text and place == 0,
                "everything": True,
            }
            if not any(dropped.get(fault) for fault in self.fault.split()):
                self.memories.append(Memory(f"{turn.speaker}: {turn.text}", (turn.id,), session.time))

    def search(self, query, k):
        asks, faults = query.text.endswith("?"), self.fault.split()
        if "down" in faults:
            raise RuntimeError("the index is gone")
        box = next(word for word in query.text.split() if word.startswith("box"))
        if "neighbour" in faults and asks:
            box = f"box{int(box[3:]) ^ 1}"
        best = [memory for memory in self.memories if box in memory.text.split()]
        rest = [memory for memory in self.memories[-3:] if memory not in best][-2:]
        hit = int(box[3:]) % 4 == 1 and int(box[3:]) < 70
        found = best + rest
        if "last" in faults and hit:
            found = rest + best
        if "crowded" in faults and hit and asks:
            found = [*rest, self.memories[-4]]
        if "threshold" in faults and hit and asks:
            found = []
        if "blind" in faults and not asks:
            found = []
        if "undated" in faults:
            found = [replace(memory, time=None) for memory in found]
        if "padded" in faults:
            found = [replace(memory, text=memory.text + " ..." * 1100) for memory in found]
        if "untraced" in faults:
            found = [" ".join(sorted(memory.text.split())) for memory in found]
        if seeds := [fault for fault in faults if fault.isdigit()]:
            found = found[::-1] if random.Random(seeds[0] + self.memories[0].text + box).random() < 0.15 else found
        return found

    def answer(self, query):
        box = query.text.split()[3]
        return "a hat" if "wrong" in self.fault.split() and int(box[3:]) < 24 else box.replace("box", "thing")
