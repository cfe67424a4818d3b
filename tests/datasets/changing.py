"""Small files in the layouts of FactConsolidation, PersonaMem and Memora. What must stay hidden says SECRET."""

import csv
import json
import tarfile

from tests.datasets.samples import write

FACTS = [
    "The capital of Vorland is Tarn.",
    "Orla Vik is a citizen of Vorland.",
    "Orla Vik was born in the city of Tarn.",
    "Orla Vik died in the city of Tarn.",
    "The capital of Vorland is St. Brede, V.L..",
    "Orla Vik is a citizen of Esker.",
]


def factconsolidation(folder, answers=("St. Brede, V.L.", "Vorland", "Tarn")):
    def row(hops, questions, answers):
        source = f"factconsolidation_{hops}_6k"
        return {
            "context": "Here are facts:\n" + "".join(f"{n}. {fact}\n" for n, fact in enumerate(FACTS)),
            "questions": questions,
            "answers": [[answer] for answer in answers],
            "metadata": {"source": source, "qa_pair_ids": [f"{source}_no{n}" for n in range(len(questions))]},
        }

    single = ["What is the capital of Vorland?", "Orla Vik is a citizen of what?", "Where was Orla Vik born?"]
    rows = [row("mh", ["What is the capital of Orla Vik's country?"], ["SECRET"]), row("sh", single, answers)]
    return write(folder / "Conflict_Resolution.json.gz", rows)


CHAT = [
    ("system", "Biography: Orla rows."),
    ("user", "User: I like jazz."),
    ("assistant", "Assistant: Good."),
    ("system", "Biography: Orla rows."),
    ("user", "User: I tired of jazz."),
    ("user", "What should I play?"),
    ("assistant", "LATER: folk, then."),
    ("user", "And tomorrow?"),
    ("assistant", "SECRET reply"),
]
OPTIONS = ["(a) SECRET jazz", "(b) SECRET folk, as it's new", "(c) SECRET", "(d) SECRET rock"]


def personamem(folder, first_cut=5):
    folder.mkdir(exist_ok=True)
    context = {"abc": [{"role": role, "content": text} for role, text in CHAT]}
    (folder / "shared_contexts_32k.jsonl").write_text(json.dumps(context) + "\n", encoding="utf-8")
    with (folder / "questions_32k.csv").open("w", encoding="utf-8", newline="") as file:
        header = "persona_id question_id question_type topic user_question_or_message correct_answer all_options"
        csv.writer(file).writerows(
            [
                [*header.split(), "shared_context_id", "end_index_in_shared_context"],
                [3, "late", "suggest_new_ideas", "SECRET", "User: And tomorrow?", "(d)", json.dumps(OPTIONS), "abc", 8],
                [
                    3,
                    "early",
                    "suggest_new_ideas",
                    "SECRET",
                    "What should I play?",
                    "(b)",
                    repr(OPTIONS),
                    "abc",
                    first_cut,
                ],
            ]
        )
    return folder


def memora(folder, period="weekly", marked=True):
    """The folder `data`, which is also packed as PERIOD.tar.gz beside it."""
    home = folder / "data" / period / "rower"
    said = [("add", "jazz", "I like jazz."), ("update", "folk", "Folk now, no more jazz."), (None, None, "Nice day.")]
    for number, (operation, item, text) in zip((9, 10, 11), said, strict=True):
        turns = [
            {"turn": 1, "speaker": "ai_agent", "message": "Hello.", "share_memory": not marked},
            {"turn": 2, "speaker": "user_agent", "message": text, "share_memory": marked and bool(operation)},
        ]
        session = {"session_id": number, "date": "2025-06-01", "persona": "SECRET", "conversation": turns}
        marks = {"session_type": "SECRET", "operation": operation, "operation_details": {"item": item, "x": "SECRET"}}
        write(home / "conversations" / f"session_{number}.json", session | (marks if marked else {}))

    def check(text, expected, kind):
        return {"evaluation_question": text, "expected_answer": expected, "evaluation_type": kind}

    checks = [check(f"SECRET: is {name} named?", "yes", "memory_presence") for name in ("folk", "banjo")]
    checks += [check(f"SECRET: is {name} named?", "no", "forgetting_absence") for name in ("jazz", "opera")]
    question = {
        "question_id": "music",
        "question": "Jazz or what?",
        "question_date": "2025-06-07",
        "memory_evidence": {"likes": {"genres": [{"item": "folk", "session_id": 10 if marked else 11}]}},
        "forgetting_evidence": {"forgotten_items": [{"value": "jazz", "session_id": 10}]},
        "evaluation": {"evaluation_questions": checks},
    }
    write(home / "evaluation_questions_rower.json", {"questions": {"recommending": [question]}})
    with tarfile.open(folder / f"{period}.tar.gz", "w:gz") as archive:
        archive.add(home, f"Memora-abc/data/{period}/rower")
    return folder / "data"
