"""Unscored answers, `rules+SPEC`, the warning on a lenient judge, and a paper's prompts, in whole runs."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import pytest_memorybench as mb
from pytest_memorybench.datasets.base import DatasetRequest
from pytest_memorybench.datasets.registry import open_dataset
from tests.answers.conftest import ask, grader
from tests.comparing.edits import edit_json, edit_rows, setting
from tests.support import STORE, right_answer, tiny_locomo

RELEASED = Path(__file__).parents[1] / "promises" / "format-1"
KEYS = {f"h{h}-q00{n}": qa["answer"] for h, sample in enumerate(tiny_locomo()) for n, qa in enumerate(sample["qa"])}


def test_an_unscored_answer_is_counted_and_is_neither_right_nor_wrong(project, command, server, wishes):
    project.write("test_suite.py", (project.root / "test_suite.py").read_text().replace("locomo", "longmemeval"))
    server.reply = lambda request: "Mint tea"
    flags = ["--provider=bm25", "--mb-data=wishes.json", f"--mb-answerer={server.spec()}", "--junitxml=junit.xml"]
    run = project.pytest(*flags, "--update-snapshots")

    assert run.code == 0 and run.result["status"] == "complete", run
    assert (run.score("accuracy"), run.score("pass_rate:test_answer"), run.score("unscored")) == (
        (1, 1),
        (1, 1),
        (0.5, 2),
    )
    assert [outcome for name, outcome in project.junit().items() if "answer" in name] == ["passed", "skipped"]
    assert run.says("1 of 2 answers are unscored") and not run.result["causes"]

    again = mb.run("longmemeval", "bm25", data="wishes.json", answerer=server.spec(), out="again")
    assert again.verdict == "pass" and [row.get("accuracy") for row in again.rows()] == [1, None]
    assert "The answers to 1 question are unscored, and so are not gated." in (again.folder / "summary.md").read_text()


def test_a_bundle_holds_unscored_answers_and_hides_no_wrong_one_among_them(score, command, wishes, project):
    score([{"id": "fact", "answer": "Coffee"}, {"id": "wish", "answer": "Coffee"}], data=wishes)
    assert command("publish", "scored").code == command("verify", "scored.zip").code == 0

    def unscore(rows):
        rows[0].update(correct=None, metrics={**rows[1]["metrics"]})

    # Its answers are withheld, so only under the rules that read every reply can this be told.
    bundle = edit_rows(project.root / "scored.zip", unscore)
    edit_json(bundle, "manifest.json", setting("results.0.answers.judge_rules", 2))
    assert command("verify", "scored.zip", wishes[1]).says("it is unscored, although the rules can judge its question")


def test_a_bundle_with_its_answers_hides_no_readable_one_as_unscored(score, command, project):
    first, second = (entry.id for entry in open_dataset(DatasetRequest("smoke")).index[:2])
    score([{"id": first, "answer": "A spoon"}, {"id": second, "answer": "一把勺子。"}], data=["--dataset=smoke"])
    assert command("publish", "scored").code == command("verify", "scored.zip").code == 0

    def unscore(rows):
        rows[0].update(correct=None, cause=None, metrics={**rows[1]["metrics"]})

    bundle = edit_rows(project.root / "scored.zip", unscore)
    assert command("verify", bundle).says("it is unscored, although the rules can judge its question")


def test_a_released_bundles_verdicts_are_taken_as_stored(command):
    run = command("verify", RELEASED / "bundle.zip", f"--data={RELEASED}/tiny.json")
    assert run.code == 0 and run.says("Verified"), run


def test_verdicts_of_the_older_rules_are_not_recomputed(score, command, project):
    question = open_dataset(DatasetRequest("smoke")).index[0].id
    score([{"id": question, "answer": "A spoon"}], data=["--dataset=smoke"])
    command("publish", "scored")

    def accept(rows):
        rows[0].update(correct=True, cause=None, metrics={**rows[0]["metrics"], "accuracy": 1})

    bundle = edit_rows(project.root / "scored.zip", accept)
    assert command("verify", bundle).says("accuracy is stored as 1.0, and recomputes to 0.0")
    run = command("verify", edit_json(bundle, "manifest.json", setting("results.0.answers.judge_rules", 1)))
    assert run.code == 0 and run.says("or on another version of the judge: accuracy (1)"), run


def test_a_released_baselines_answers_are_incomparable_and_its_retrieval_stays_gated(project, command, server):
    shutil.copy(RELEASED / "tiny.json", project.root)
    project.write("snapshots/locomo-tiny/stores-py-answering-2df32d36.json", (RELEASED / "baseline.json").read_text())
    missed = json.dumps([f"box{n}" for n in range(2, 12, 2)])
    flags = [f"--mb-answerer={server.spec()}", f"--mb-option=miss={missed}"]
    run = project.pytest("--provider=stores.py:Answering", *flags)

    assert (run.code, run.verdict) == (1, "incomparable"), run
    assert (
        run.says("The judge was corrected") and run.says("--update-snapshots") and run.says("reuses the cached answers")
    )
    findings = {(finding["metric"], finding["verdict"]) for finding in run.result["gate"]["findings"]}
    assert ("recall@10", "regression") in findings and "accuracy" not in dict(findings)

    asked = len(server.chats)
    settings = {"data": "tiny.json", "answerer": server.spec(), "options": {"miss": json.loads(missed)}}
    verdicts = [mb.run("locomo", "stores.py:Answering", update_snapshots=u, **settings).verdict for u in (True, False)]
    assert verdicts == ["updated", "pass"] and len(server.chats) == asked


def test_a_model_judges_fingerprint_is_the_released_one(server):
    released = {
        "judge": "fake",
        "judge_prompts": "340c79da7953de4e",
        "rubric": "strict",
        "votes": 1,
        "answer_metrics": 1,
    }
    found = grader(server.spec(), judge=server.spec()).fingerprint
    assert {name: found[name] for name in released} == released and found["answer_prompt"] == "7c3f898582b8e055"
    assert "judge_rules" not in found


def test_rules_with_a_model_ask_only_where_they_are_unsure(server):
    server.reply = lambda request: "Close enough. Verdict: CORRECT"
    both = grader(judge=f"rules+{server.spec()}")
    cases = [
        (ask(), "In Oslo"),
        (ask(), "Somewhere up north"),
        (ask("How did Ada feel?", "thrilled"), "Very excited"),
        (ask("Suggest a hotel", "A quiet one", grading="preference"), "The Anker"),
    ]
    graded = [both.grade(question, reply, None, None) for question, reply in cases]
    assert [(each.correct, each.metrics["judged_by_model"]) for each in graded] == [(1, 0), (0, 0), (1, 1), (1, 1)]
    assert len(server.chats) == 2
    assert both.fingerprint["judge"].startswith("rules+") and "judge_rules" in both.fingerprint


@pytest.mark.parametrize(("wrong", "accepts_all", "warned"), [(12, True, True), (12, False, False), (2, True, False)])
def test_a_judge_that_accepts_everything_gets_a_warning(score, server, wrong, accepts_all, warned):
    server.reply = lambda request: "Verdict: CORRECT" if accepts_all else "Verdict: INCORRECT"
    answers = [
        {"id": id_, "answer": "A spoon" if n < wrong else f"It is {key}."} for n, (id_, key) in enumerate(KEYS.items())
    ]
    run = score(answers, f"--judge={server.spec()}")
    assert run.says("The model judge accepted") is warned


def test_every_judge_and_overlap_metric_takes_the_accepted_answers(server):
    question = ask("How long has Ada sailed?", "Since 2018", accept=("Six years",))
    metrics = grader(f1="locomo").grade(question, "Six years", None, None).metrics
    assert [metrics[name] for name in ("accuracy", "f1", "token_f1", "exact_match")] == [1, 1, 1, 1]
    server.script("Verdict: CORRECT")
    grader(judge=server.spec()).grade(question, "Six years", None, None)
    assert "<key>Since 2018\nAlso correct by itself: Six years</key>" in server.chats[0].prompt


def test_a_papers_prompts_reach_the_models(project, command, server):
    files = {
        "system": "Notes:\n{context}",
        "speaker": "== {speaker} ==\n{memories}",
        "answer": "{question}",
        "answer.temporal": "Give a date. {question}",
        "answer.temporl": "{question}",
        "judge-system": "You grade.",
        "judge": "{gold} / {reply}",
    }
    for name, text in files.items():
        project.write(f"paper/{name}.txt", text)
    server.reply = lambda request: '{"label": "CORRECT"}' if request.system == "You grade." else right_answer(request)
    models = {"answerer": server.spec(), "judge": server.spec()}
    run = mb.run("locomo", STORE, data="tiny.json", prompts="paper", context="speakers", out="run", **models)

    assert run.score("accuracy").value == 1
    asked = {request.prompt: request.system for request in server.chats}
    assert asked["amber / amber"] == "You grade." and "Give a date. What is in box8 of room0?" in asked
    assert asked["What is in box0 of room0?"].startswith("Notes:\n== Ana ==\n- (Monday 1 May 2023, 09:00) ")
    notes = json.loads((run.folder / "summary.json").read_text())["notes"]
    assert "answer.temporl.txt: not used on locomo-tiny, whose categories are single-hop, temporal." in notes


def test_the_how_to_turns_a_papers_code_into_a_run(project, command, server):
    page = (Path(__file__).parents[2] / "docs" / "how-to" / "paper-protocol.md").read_text(encoding="utf-8")
    blocks = "".join(f"Notes on {{{{speaker_{n}_user_id}}}}\n{{{{speaker_{n}_memories}}}}\n" for n in (1, 2))
    answer = "Be brief.\n" + blocks + "Q: {{question}}"
    project.write("mem0/evaluation/prompts.py", f"ANSWER_PROMPT = {answer!r}")
    project.write("mem0/evaluation/metrics/llm_judge.py", 'ACCURACY_PROMPT = "{gold_answer} = {generated_answer}?"')
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    server.reply = lambda request: right_answer(request) if request.system else '{"label": "CORRECT"}'

    flags = re.search(r"pytest suites/locomo (.*?)\n```", page, re.DOTALL)[1].replace("\\\n", "")
    run = project.pytest(*shlex.split(flags.replace("openai:gpt-6-luna", server.spec())))

    assert run.code == 0 and run.score("accuracy") == (1, 12), run
    system = next(chat.system for chat in server.chats if chat.prompt == "What is in box0 of room0?")
    assert re.fullmatch(
        r"Be brief.\nNotes on Ana\n(- .*\n)+\nNotes on Bo\n(- .*\n)+Q: What is in box0 of room0\?", system
    )


@pytest.mark.parametrize("name", ["system", "answer.temporal", "speaker", "judge-system"])
def test_each_of_a_papers_prompts_is_in_the_fingerprint(tmp_path, server, name):
    text = {"answer.temporal": "{context} {question}", "speaker": "{speaker}: {memories}"}.get(name, "Be brief.")
    (tmp_path / f"{name}.txt").write_text(text)
    ours, theirs = (grader(server.spec(), judge=server.spec(), context="speakers", prompts=p) for p in (None, tmp_path))
    assert ours.fingerprint != theirs.fingerprint
