"""What Memora asks of a model."""

from pytest_memorybench.methods.shared.steps import Step

SEGMENT = Step(
    "segment",
    "Divide the conversation into runs of consecutive messages on one topic, usually two to eight, using each "
    "message once. Write one run on each line, in this form:\nmessage numbers, such as 1-4 | its topic",
    max_tokens=512,
)
SUMMARISE = Step("summarise", "Summarise the messages in one to three sentences, with names.", max_tokens=192)
EXTRACT = Step(
    "extract",
    "List every fact in the messages. Stay close to their wording, but use names for pronouns and absolute dates "
    "for relative ones. Write one on each line, in this form:\n"
    "message numbers | a short phrase naming what the fact is about | the details, in one or two sentences\n"
    "Reply NONE if there are none.",
    max_tokens=1024,
)
CUES = Step(
    "cues",
    "Give each entry a few cues, no more than asked for, by which someone might look for it. A cue has two to four "
    "words: a person or thing, and one aspect of it. Cues differ from one another and from the entry's heading. "
    "Write one entry on each line, in this form:\nentry number | its cues, between commas",
    max_tokens=512,
)
UPDATE = Step(
    "update",
    "Does the new entry concern the same subject as one of the stored entries? If not, reply NONE. If so, reply "
    "with one line, in this form:\n"
    "that entry's number | a short phrase naming the subject | the details of both, with nothing lost",
    max_tokens=512,
)
REWRITE = Step("rewrite", "Reword the question as up to three short search phrases, between commas.", max_tokens=96)
POLICY = Step(
    "policy",
    "You are gathering memories to answer the question. Reply with one of these lines:\n"
    "EXPAND | numbers of the linked memories that are worth adding\n"
    "QUERY | a new search, for what is still missing\n"
    "STOP",
    max_tokens=64,
)
