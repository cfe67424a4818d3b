"""What Nemori asks of a model."""

from pytest_memorybench.methods.shared.steps import Step

_EPISODE_FORM = (
    "Write in the third person, with names, and keep every concrete detail. After each relative date, such as "
    '"yesterday", give the absolute date in brackets. Reply with these three lines:\n'
    "Title: a few words\nTime: when it happened, as YYYY-MM-DD, or NONE\nStory: the account"
)
_STATEMENT_FORM = (
    "Keep only what is lasting, specific and useful later. Each fact must stand alone, with names and without "
    "dates. Write one on each line, in this form:\nmessage numbers | the fact\nReply NONE if there are none."
)

PARTITION = Step(
    "partition",
    "Divide the messages into episodes of at least two messages, and no more than the most allowed. Start a new "
    "one where the topic or the intent changes, or after a long pause. An episode's messages need not be adjacent. "
    "Write one episode on each line, in this form:\nmessage numbers, such as 1-4, 7 | its topic",
)
NARRATE = Step("narrate", f"Retell the messages as one episode. {_EPISODE_FORM}", max_tokens=768)
SAME_EVENT = Step(
    "same-event",
    "Is the new episode part of the very same event as one of the stored episodes? A shared topic is not enough. "
    "Reply with that episode's number, or NONE.",
    max_tokens=8,
)
MERGE = Step("merge", f"The two episodes tell of one event. Retell them as one. {_EPISODE_FORM}", max_tokens=1024)
PREDICT = Step(
    "predict", "From an episode's title and what is already known, guess in a short paragraph what was said in it."
)
CALIBRATE = Step(
    "calibrate", f"List the facts in the messages that the guess lacks or gets wrong. {_STATEMENT_FORM}", 512
)
DISTIL = Step("distil", f"List the facts that this episode teaches. {_STATEMENT_FORM}", max_tokens=512)
CONSOLIDATE = Step(
    "consolidate",
    "Compare the new fact with the stored facts, and reply with one of these lines:\n"
    "NEW\n"
    "MERGE | numbers of the stored facts that say much the same | one fact that covers them and the new one\n"
    "CONFLICT | numbers of the stored facts that the new one makes untrue",
    max_tokens=160,
)
