"""The real mem0, with an extractor that takes its own recollections for news."""

import json

import pytest

from tests.recordings.test_mem0_as_it_ships import restate

pytestmark = pytest.mark.needs("mem0")
_OPENINGS = ("As noted, ", "The user mentioned: ", "Previously stated: ", "According to the conversation, ")


def restate_with_recollections(request):
    recalled = json.loads(request.prompt.partition("## Existing Memories\n")[2].partition("\n\n## ")[0])
    # mem0 drops an exact copy, so each is worded a little differently.
    again = [{"text": _OPENINGS[len(recalled) % 4] + each["text"]} for each in recalled[:2]]
    return json.dumps({"memory": json.loads(restate(request))["memory"] + again})


def test_storing_recollections_again_is_a_regression_with_its_cause(run, model):
    options = {"infer": True, "llm": "openai:scripted", "embedder": model.spec()}
    model.reply = restate
    run("mem0", options, recordings=None, no_cache=True, update_snapshots=True)
    assert run("mem0", options, recordings=None, no_cache=True).verdict == "pass"

    model.reply = restate_with_recollections
    result = run("mem0", options, recordings=None, no_cache=True)

    said = " ".join(str(result).split())
    assert (result.verdict, said.count(" times: ")) == ("regression", 3), said
    assert "store_duplicates" in said and "takes its own recollections for news" in said, said
