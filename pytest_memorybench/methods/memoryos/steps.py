"""What MemoryOS asks of a model."""

from pytest_memorybench.methods.shared.steps import Step

CONTINUES = Step(
    "continues", "Does the new exchange carry on the conversation that is summarised? Reply YES or NO.", max_tokens=8
)
CHAIN = Step(
    "chain",
    "Summarise the conversation in one or two sentences, using the earlier summary and the new exchange.",
    max_tokens=128,
)
KEYWORDS = Step("keywords", "List the main keywords of the text, no more than asked for, between commas.", 48)
TOPIC = Step("topic", "These messages share a topic. Summarise them in at most three sentences.", max_tokens=192)
TRAITS = Step(
    "traits",
    "Bring the user's profile up to date from the messages. Cover personality and needs, what the user expects of "
    "an assistant, and interests. Keep what still holds, and add only what the messages show. "
    "Reply with the whole profile, in at most 150 words.",
    max_tokens=384,
)
KNOWLEDGE = Step(
    "knowledge",
    "List the lasting facts that the messages give about the user, and about the agent, who is the other speaker. "
    "Use names. Write one on each line, in this form:\n"
    "message numbers | USER or AGENT | the fact\n"
    "Reply NONE if there are none.",
    max_tokens=768,
)
