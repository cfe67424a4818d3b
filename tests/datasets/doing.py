"""Small files in the layouts of MemoryCode and PrefEval. What must stay hidden says SECRET."""

import json
import tarfile

TASKS = ["function that adds two numbers", "function that greets"]
# The first follows both rules, and the second only the one on docstrings.
REPLIES = ['```python\ndef zz_add(a, b):\n    "Add."\n```', 'Here:\n```python\ndef old_greet():\n    "Greet."\n```']
OPTIONS = ["A bungalow by the lake, all on one level.", "A lighthouse.", "A tower room.", "A loft."]
FORMS = [None, "choice-based", "persona-driven"]


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), "utf-8")


def packed(folder, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        archive.add(folder, "repository")
    return path


def memorycode(folder, pattern="^zz_.*", replies=REPLIES):
    def session(text, *checks):
        hidden = {"type": ["SECRET"], "topic": ["SECRET"], "session_eval_query": ["SECRET"]}
        return {"text": text, "session_regex": checks, "history_regex": [], "history_eval_query": [], **hidden}

    docstring, new = ["function docstring", True], ["function", pattern]
    sessions = [
        session(
            "Ode: Start function names with 'old_'.\n\nPim: So old_ it is.\n\nOde: Give each function a docstring.",
            ["function", "^old_.*"],
            docstring,
        ),
        session("Ode: We have lunch at noon.\n\nBring a fork.\n\nPim: Gladly."),
        session("Pim: Any news?\nOde: Function names now start with 'zz_'.", new),
    ]
    sessions[-1] |= {"history_regex": [docstring, new], "history_eval_query": TASKS}
    context = {"mentor": "Ode", "mentee": "Pim", "mentor_persona": "SECRET"}
    dialogue = {"context": context, "instructions": [[[6, 0], [23, 0]], [-1], [[6, 1]]], "sessions": sessions}
    save(folder / "dataset/dialogue_7.json", dialogue)
    save(folder / "outputs/some-model/output_7.json", {"sessions": [{}, {}, {"history_model_output": replies}]})
    return folder


def prefeval(folder, items=8, options=OPTIONS):
    root, asked = folder / "benchmark_dataset", [f"Where should I stay on trip {n}?" for n in range(items)]
    choice = {"query": "Which flat?", "assistant_options": "Top or ground?", "user_selection": "The ground floor."}
    chat = {
        "0": {"user": "My printer jams.", "assistant": "Clean it."},
        "1": {"user": "Thanks. I never climb stairs, by the way.", "assistant": "I see."},
    }
    fields = {
        "explicit_preference": {"preference": "I cannot climb stairs."},
        "implicit_preference/choice-based": {
            "aligned_op": "SECRET",
            "options": ["SECRET"],
            "conversation": choice | {"assistant_acknowledgment": "Good."},
        },
        "implicit_preference/persona-driven": {"persona": "SECRET", "conversation": chat},
        "mcq_options": {"classification_task_options": options},
    }
    for name, own in fields.items():
        hidden = {"preference": "SECRET: cannot climb stairs", "explanation": "SECRET"}
        save(root / name / "travel_hotel.json", [{"question": question, **hidden, **own} for question in asked])
    talk = [{"role": role, "content": f"Filler {n}."} for n, role in enumerate(["user", "assistant"] * 20)]
    save(root / "filtered_inter_turns.json", [{"conversation": talk}] * 2)
    return folder
