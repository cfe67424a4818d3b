"""Small, made-up files in each dataset's layout."""

import gzip
import hashlib
import json

from pytest_memorybench.datasets.base import DatasetRequest, Pin
from pytest_memorybench.datasets.registry import open_dataset


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(data).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def opened(name, data=None, **request):
    return open_dataset(DatasetRequest(name, data, **request))


def histories(dataset):
    return [dataset.load(name) for name in dataset.sizes]


def questions(dataset):
    return [question for history in histories(dataset) for question in history.questions]


def served(server, path, content):
    server.files[path] = content
    return Pin(path, f"{server.url}/{path}", len(content), hashlib.sha256(content).hexdigest())


def locomo(name="talk"):
    def turn(turn_id, speaker, text, **more):
        return {"dia_id": turn_id, "speaker": speaker, "text": text, **more}

    picture = {"blip_caption": "a red canoe", "query": "SECRET", "img_url": ["SECRET"]}
    return {
        "sample_id": name,
        "conversation": {
            "speaker_a": "Ines",
            "speaker_b": "Karl",
            "session_10_date_time": "12:05 am on 2 June, 2023",
            "session_10": [turn("D10:1", "Karl", "I sold the kiln.")],
            "session_2_date_time": "1:56 pm on 8 May, 2023",
            "session_2": [turn("D2:1", "Ines", " Look! ", **picture), turn("D2:2", "Karl", "I bought a kiln.")],
            "session_11_date_time": "1:00 pm on 9 June, 2023",
        },
        "qa": [
            {"question": "When did Karl buy a kiln?", "answer": 2023, "evidence": ["D2:2"], "category": 2},
            {"question": "What is Ines's boat?", "answer": "a canoe", "evidence": ["D2:1"], "category": 4},
            {"question": "When did Ines sell it?", "adversarial_answer": "June", "evidence": ["D10:1"], "category": 5},
        ],
        "observation": {"session_2_observation": "SECRET"},
        "event_summary": {"events_session_2": "SECRET"},
        "session_summary": {"session_2_summary": "A kiln was bought.", "session_10_summary": "It was sold."},
    }


def longmemeval(name="q1", kind="multi-session", gold=0):
    chats = [
        [{"role": "user", "content": f"I keep {pet}."}, {"role": "assistant", "content": f"Feed the {pet} daily."}]
        for pet in ("bees", "goats", "hens")
    ]
    chats[gold] = [{**turn, "has_answer": turn["role"] == "user"} for turn in chats[gold]]
    names = [f"answer_{name}" if position == gold else "sharegpt_7" for position in range(3)]
    return {
        "question_id": name,
        "question_type": kind,
        "question": "What do I keep?",
        "answer": 3,
        "question_date": "2023/05/30 (Tue) 10:18",
        "answer_session_ids": [names[gold]],
        "haystack_session_ids": names,
        "haystack_dates": ["2023/05/30 (Tue) 23:00", "2023/05/30 (Tue) 08:00", "2023/05/30 (Tue) 08:00"],
        "haystack_sessions": chats,
    }


def hotpotqa(name="h1", facts=(("Orla", 1), ("Salt &amp; Tin", 0))):
    return {
        "_id": name,
        "question": "Where did the founder of Salt & Tin live?",
        "answer": "Vik",
        "type": "bridge",
        "level": "hard",
        "supporting_facts": [list(fact) for fact in facts],
        "context": [
            ["Salt &amp; Tin", ["Orla founded it.", " It closed."]],
            ["Copper", ["Copper is a metal."]],
            ["Orla", ["", " Orla lived in Vik.", " She rowed."]],
        ],
    }


def hugging_face(record):
    (cited, numbers), (titles, sentences) = (zip(*record[key], strict=True) for key in ("supporting_facts", "context"))
    return {
        **{key.lstrip("_"): value for key, value in record.items()},
        "supporting_facts": {"title": list(cited), "sent_id": list(numbers)},
        "context": {"title": list(titles), "sentences": [list(paragraph) for paragraph in sentences]},
    }


def beam_chat():
    def exchange(first, text, **more):
        asking = {"role": "user", "id": first, "content": text, "question_type": "SECRET", **more}
        return [asking, {"role": "assistant", "id": first + 1, "content": "Noted."}]

    return [
        {"turns": [exchange(0, "I drew a map. ->-> 1,1", time_anchor="March-15-2024"), exchange(2, "Ink ->-> 1,N/A")]},
        {"turns": [exchange(4, "I framed it. ->-> 2,13)", time_anchor="April-05-2024")], "time_anchor": None},
    ]


def beam_questions(cited=(0, [2, 4], 4)):
    return {
        "abstention": [{"question": "Who paid?", "ideal_response": "Not said.", "rubric": ["declines"]}],
        "event_ordering": [
            {
                "question": "In order?",
                "answer": "Map, frame",
                "rubric": ["map", "frame"],
                "source_chat_ids": list(cited),
            }
        ],
        "summarization": [
            {
                "question": "Sum up.",
                "ideal_summary": "A map.",
                "rubric": ["map"],
                "source_chat_ids": {"a": [4], "b": [0]},
            }
        ],
    }


def beam(folder, probes=None):
    write(folder / "chat.json", beam_chat())
    write(folder / "probing_questions" / "probing_questions.json", probes or beam_questions())
    return folder


def convomem(size=3, gold=(0, 1), count=3):
    chats = [
        {
            "id": f"SECRET-{n}",
            "messages": [
                {"speaker": "User", "text": f"Hello. Shed {n} is blue."},
                {"speaker": "assistant", "text": "OK"},
            ],
            "containsEvidence": n in gold,
            "model_name": "SECRET" if n in gold else None,
        }
        for n in range(count)
    ]
    items = [
        {
            "question": f"Question {position}?",
            "answer": "blue",
            "message_evidences": [{"speaker": "user", "text": f"shed {n}  is blue."}],
            "conversations": [chats[n]],
            "category": "Home",
            "scenario_description": "SECRET",
        }
        for position, n in enumerate(gold)
    ]
    return {"evidenceItems": items, "conversations": chats, "contextSize": size}


def five_of_each(folder):
    """Each dataset's name, with a file or folder of more than five questions."""
    for number in range(4):
        beam(folder / "beam" / "100K" / str(number))
    return {
        "locomo": write(folder / "locomo.json", [locomo(f"talk{n}") for n in range(6)]),
        "longmemeval": write(folder / "lme.json.gz", [longmemeval(f"q{n}") for n in range(12)]),
        "hotpotqa": write(folder / "hotpot.json", [hotpotqa(f"h{n}") for n in range(12)]),
        "beam": folder / "beam",
        "convomem": write(folder / "convomem.json", [convomem()] * 8),
    }
