"""What the temporal graph asks of a model."""

from pytest_memorybench.methods.shared.steps import Step

ENTITIES = Step(
    "entities",
    "Name the people, places, things and activities that the current message mentions, between commas. Leave out "
    "dates and pronouns. The earlier messages are only context. Reply NONE if there are none.",
    max_tokens=128,
)
MISSED = Step(
    "missed",
    "Name any people, places, things or activities in the current message that the list of entities lacks, "
    "between commas. Reply NONE if it lacks none.",
    max_tokens=96,
)
DESCRIBE = Step("describe", "Say in one or two sentences what the messages tell about the entity.", max_tokens=128)
SAME_ENTITY = Step(
    "same-entity",
    "Is the new entity the very same as one of the known entities, perhaps under another name? If not, reply NONE. "
    "If so, reply with one line, in this form:\nthat entity's number | the fullest name for it",
    max_tokens=48,
)
FOLD = Step("fold", "Combine the summaries into one of at most 100 words, keeping what matters most.")
RELATIONS = Step(
    "relations",
    "List the facts in the current message that link two of the entities. Write one on each line, in this form:\n"
    "one entity's number | the relation, in a word or two | the other entity's number | the fact, as a sentence "
    "with names\nReply NONE if there are none.",
    max_tokens=512,
)
DATES = Step(
    "dates",
    "By the message and its date, when did the fact become true, and when did it stop being true? What is said in "
    "the present tense starts on the message's date. Guess nothing. Give each as YYYY-MM-DD, YYYY-MM, YYYY or NONE, "
    "in two lines:\nFrom: the start\nUntil: the end",
    max_tokens=48,
)
COMPARE = Step(
    "compare",
    "Which known facts say the same as the new fact, and which cannot be true at the same time as it? "
    "Reply with two lines:\nSame: their numbers, or NONE\nContradicted: their numbers, or NONE",
    max_tokens=64,
)
NAME = Step("name", "Give a few keywords, between commas, for what the summary is about.", max_tokens=48)
