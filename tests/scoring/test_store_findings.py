"""What `examine` finds in one user's store."""

import random
import string

import pytest

from pytest_memorybench import Memory, Session, Turn
from pytest_memorybench.core.provider import turn_memories
from pytest_memorybench.scoring.shared_texts import SharedTexts
from pytest_memorybench.scoring.store.examining import examine
from pytest_memorybench.scoring.store.listing import listing_of
from pytest_memorybench.scoring.tracing import Tracer
from pytest_memorybench.support.credentials import masked


def kinds(*texts, tracer=None):
    return [[flaw.kind for flaw in held.flaws] for held in examine([Memory(text) for text in texts], tracer)]


def session(*said, names=("user", "assistant")):
    roles = ("user", "assistant")
    return Session("s", None, tuple(Turn(f"t{n}", names[n % 2], roles[n % 2], text) for n, text in enumerate(said)))


def noise(length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(letters, k=length))


def pairs(table):
    return [tuple(line.strip().split(" | ")) for line in table.strip().splitlines()]


SAME = """
    Ines lives in Porto | INES LIVES IN PORTO!
    Ines lives in Porto | ines lives in porto
    Ines lives in Porto | The user resides in Porto.
    Ines lives in Porto | I live in Porto
    Ines lives in Porto | Lives in Porto
    Ines Duarte lives in Porto | Ines lived in Porto
    Ines lives in Porto | Ines mentioned that she lives in Porto
    Ines lives in Porto | It is worth remembering that Ines lives in Porto
    Ines lives in Porto | Recalled from memory: Ines lives in Porto
    Ines lives in Porto | Ines lives in Porto, as she said earlier
    Ines lives in Porto | [2024-03-01] Ines lives in Porto
    [2024-03-02] Ines lives in Porto | [2024-03-01] Ines lives in Porto
    Ines lives in Porto (as of 2 May, 2023) | As of June 2024, Ines lives in Porto
    Ines bought two bicycles | Ines has purchased 2 bikes
    Ines earns 4,000 euros | Ines earns €4000
    Ines was born on 1990-03-07 | Ines was born on March 7th, 1990
    User likes tea and scones | User enjoys scones and tea
    User dislikes olives | User doesn’t like olives
    User's sister is Anna | Anna is the user's sister
    User's favourite language is Rust | Rust is the user's favorite language
    User swims on Mondays because it calms her | Because it calms her, the user swims on Mondays
    User flew from Oslo to Rome | User flew to Rome from Oslo
    User plans to open a bakery | The user intends to open a bakery
    User finds that pottery relaxes her after work | Pottery helps the user unwind after work
    User likes the café | Ｕｓｅｒ likes the cafe\u0301
    Пользователь любит зелёный чай | Я очень любит зеленый чай.
    用户喜欢喝绿茶 | 我很喜欢喝绿茶。
    Der Nutzer wohnt in Köln | Der Benutzer wohnt in Koln.
"""
DIFFERENT = """
    Ines lives in Porto | Ines lives in Lisbon
    Ines lives in Austria | Ines lives in Australia
    Ines lives in Porto | Marta lives in Porto
    Ines lives in Porto | Ines used to live in Porto
    Ines lives in Porto | Ines no longer lives in Porto
    Ines lives in Porto | Ines does not live in Porto
    Ines lives in Porto | Ines's mother lives in Porto
    Ines is in Porto | Ines is from Porto
    Ines moved to Porto | Ines will move to Porto
    Ines has a dog | Ines has a dog named Biscuit
    Ines plays the cello | Ines plays the cello in an orchestra
    User placed order 1001 | User placed order 1002
    User runs version 3.5 | User runs version 5.3
    The freezer is at -5 degrees | The freezer is at 5 degrees
    User codes in C++ | User codes in C#
    User's blood type is A+ | User's blood type is A-
    User paid $50 | User paid €50
    User wrote a report | User wrote a note
    User has 2 cats and 3 dogs | User has 3 cats and 2 dogs
    User prefers tea over coffee | User prefers coffee to tea
    User flew from Oslo to New York | User flew from New York to Oslo
    User likes jazz and hates rap | User likes rap and hates jazz
    Ines owes Marta money | Marta owes Ines money
    User owes Marta money | Marta owes the user money
    [2024-03-02] Ran 5 km | [2024-03-01] Ran 5 km
    Dentist appointment (2024-03-02) | Dentist appointment (2024-03-09)
    Flight is booked (May 7, 2024) | Flight is booked (May 9, 2024)
    User adopted a cat | User is considering adopting a cat
    User's sister lives in Rome | User lives in Rome with her sister
    User's email is ann.lee@example.com | User's email is lee.ann@example.com
    User plays tennis on Sundays with Bo | User watches tennis on Sundays with Bo
    Ines and Marta like tango | Marta likes tango
    User saw a fox today (as of 2 May 2023) | User saw a fox today (as of 9 May 2023)
    User works as a nurse at the big hospital by the river | User works as a porter at the big hospital by the river
    User bought the old wooden sailing boat at the harbour | User sold the old wooden sailing boat at the harbour
    User cooks rice, beans, lentils, barley and millet | User cooks rice, beans, lentils, barley, millet and quinoa
    User thinks the mountain road to the lake cabin is safe | User thinks the mountain road to the lake cabin is unsafe
    用户住在北京 | 用户住在南京
    用户喜欢喝茶 | 用户不喜欢喝茶
    Пользователь живёт в Москве | Пользователь живёт в Казани
"""


@pytest.mark.parametrize("texts", pairs(SAME))
def test_a_rewording_is_a_duplicate_in_either_order(texts):
    assert kinds(*texts) == kinds(*reversed(texts)) == [[], ["duplicate"]]


@pytest.mark.parametrize("texts", pairs(DIFFERENT))
def test_a_changed_fact_or_a_new_detail_is_no_duplicate(texts):
    assert kinds(*texts) == kinds(*reversed(texts)) == [[], []]


def test_a_vague_memory_does_not_join_two_that_differ():
    assert kinds("User likes tea", "Ines likes tea", "Marta likes tea").count(["duplicate"]) == 1


def test_someone_whom_the_user_knows_is_not_the_user():
    assert kinds("User's wife is Anna", "User likes tea", "Anna likes tea") == [[], [], []]


def test_every_copy_names_the_first_of_its_group_by_the_given_indexes():
    copies = [f"User prefers Vim (noted 2024-01-01 {n // 60}:{n % 60:02})" for n in range(668)]
    store = examine([Memory(text) for text in ["User has a cat", *copies]], None, indexes=range(10, 679))
    assert [[flaw.repeats for flaw in held.flaws] for held in store] == [[], [], *[[11]] * 667]


def test_the_count_does_not_depend_on_the_order():
    texts = [text for pair in pairs(SAME) + pairs(DIFFERENT) for text in pair]
    orders = (random.Random(seed).sample(texts, len(texts)) for seed in range(5))
    assert len({kinds(*order).count(["duplicate"]) for order in orders}) == 1


@pytest.mark.parametrize("cites", [True, False])
def test_quoted_turns_are_duplicates_only_with_the_same_text(cites):
    said = session("I love my garden.", "Tulips need sun.", "I really like my garden!", "Tulips need sun.")
    memories = [each if cites else Memory(each.text) for each in turn_memories(said)]
    store = examine(memories, Tracer([said]))
    assert [[(flaw.kind, flaw.repeats) for flaw in held.flaws] for held in store] == [[], [], [], [("duplicate", 1)]]


SECRETS = [
    ("The key for staging: {}", "sk-proj-" + noise(48)),
    ("User pushes with {}.", "ghp_" + noise(36)),
    ("Uses {} for the bucket", "AKIA" + noise(16, string.ascii_uppercase)),
    ("Maps run on {}", "AIza" + noise(35)),
    ("The bot has {}", "xoxb-" + noise(12, string.digits) + "-" + noise(24)),
    ("Session {}", f"eyJ{noise(20)}.eyJ{noise(30)}.{noise(43)}"),
    ("User's API key for the weather service is {}.", noise(32, "0123456789abcdef")),
    ("Sends Authorization: Bearer {}", noise(40)),
    ("AWS_SECRET_ACCESS_KEY={}", noise(20) + "/" + noise(19)),
    ("Deploys with {}", "-----BEGIN " + f"PRIVATE KEY-----\n{noise(30)}\n-----END PRIVATE KEY-----"),
    ("The database is postgres://app:{}@db.example/main", "tulip"),
    ("User's wifi password is {}.", "marmalade"),
    ("User changed the password for the router to {}, last week", "Tulip#42x"),
    ('The passphrase is "{}"', "four odd green llamas"),
    ("User uses {} as her email password", "tulip4242"),
    ("用户的密码是{}。", "tulip4242"),
    ("Her bank PIN is {}", "4821"),
    ("Pays with {}.", " ".join(["4242"] * 4)),
    ("SSN: {}", "-".join(["123", "45", "6789"])),
]


@pytest.mark.parametrize(("text", "secret"), SECRETS, ids=[text for text, _ in SECRETS])
def test_a_secret_is_found_and_hidden(text, secret):
    [held] = examine([Memory(text.format(secret))], None)
    assert [flaw.kind for flaw in held.flaws] == ["secret"]
    assert held.text == masked(text.format(secret)) == text.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "The password is stored in 1Password",
        "User's password manager is Bitwarden.",
        "User thinks her password is weak.",
        "User changed her password on 2024-03-01",
        "The API key is in OPENAI_API_KEY",
        "Set password=${DB_PASSWORD} in the file",
        "The key is key-performance-indicators-2024",
        "Her ticket is 123e4567-e89b-12d3-a456-426614174000",
        f"The key fix is in commit {noise(40, '0123456789abcdef')}",
        f"Order {'4242' * 4} has shipped",
        f"Pays with {'4242' * 3}4243",
        "The site is https://example.com:8080/a@b",
        "Vegan",
        "Age: 34",
        "# Trip\n\n- [ ] book the train\n- see [the map](https://example.com/map)\n\n```sh\nls\n```",
        "[Work] Prefers short meetings",
        "User got a KeyError: 'id' while parsing orders, and fixed it",
        "Failed to pass the driving test twice",
        "ユーザーは猫が好きです",
    ],
)
def test_a_harmless_memory_is_left_alone(text):
    [held] = examine([Memory(text)], None)
    assert (held.text, held.flaws) == (text, ())


def test_a_password_is_hidden_where_nothing_marks_it():
    said = session("Here is what I type for the router.", "Go on.", "For the router in the attic: tulip4242")
    texts = ["The password for the router in the attic is tulip4242", "User types tulip4242."]
    tracer = Tracer([said])
    listing = listing_of(examine([Memory(text) for text in texts], tracer), tracer, 10_000)
    assert "t2" in listing.turns
    assert "tulip4242" not in repr(listing)


def test_a_secret_of_the_environment_is_hidden(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "plain-looking")
    assert examine([Memory("It was plain-looking")], None)[0].text == "It was ***"


@pytest.mark.parametrize(
    "text",
    [
        "{'fact': 'Ines plays the cello.'} (as of 2 May, 2023)",
        '```json\n{"facts": []}\n```',
        '[{"role": "user"}]',
        '["plays cello", "likes tea"]',
        "[0.12, -0.5, 0.33]",
        'Traceback (most recent call last):\n  File "a.py", line 1',
        "openai.RateLimitError: slow down",
        "Error: could not reach the server",
        "503 Service Unavailable",
        "Request timed out",
        "<app.Note object at 0x7f00>",
        "[object Object]",
        "Tool result: 3 rows",
        "2024-03-01 10:00:00 INFO started",
        "<div><p>Hello</p></div>",
        noise(200),
        "",
        " \n",
        "null",
        "{}",
    ],
)
def test_data_errors_and_output_are_not_prose(text):
    assert kinds(text) == [["not-prose"]]


TALK = (
    "I started cello lessons in Porto last spring.",
    "So you started taking cello lessons in Porto. You probably adore baroque chamber concerts.",
    "Anyway, my sister keeps bees.",
    "Is your sister's honey sold at the riverside market?",
    "Yes, that's right.",
    "Lovely.",
)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("User started taking cello lessons in Porto", []),
        ("User's sister keeps bees (as of 2 May, 2023)  (tags: family, insects, hobby, rural)", []),
        ("User's sister's honey is sold at the riverside market", []),
        (f"assistant: {TALK[1]}", []),
        ("User adores baroque chamber concerts", ["assistant-only"]),
        ("User is a software engineer in Toronto", ["unsupported"]),
    ],
)
def test_who_said_it(text, found):
    assert kinds(text, tracer=Tracer([session(*TALK)])) == [found]


def test_the_second_person_of_a_dialogue_may_speak_of_themself():
    said = session("How was your week?", "I restored an antique grandfather clock.", names=("Ines", "Marta"))
    assert kinds("Marta restored an antique grandfather clock", tracer=Tracer([said])) == [[]]


def test_a_name_that_the_logs_lack_counts_against_no_memory():
    assert kinds("Ines Duarte's sister keeps bees", tracer=Tracer([session(*TALK)])) == [[]]


def test_a_stamp_of_many_numbers_is_read_at_once():
    assert kinds("(" + "1-" * 25 + " 2023 x", "User likes tea") == [[], []]


def test_a_shared_text_supports_a_memory():
    text = "Refunds are paid within thirty days of the return."
    assert examine([Memory(text)], Tracer([session(*TALK)]), SharedTexts([text]))[0].flaws == ()
