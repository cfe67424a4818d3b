"""A secret reaches no file and no terminal, however it was passed."""

import json
import zipfile

import pytest

from pytest_memorybench.support.secrets import redact_command, redact_data

KEY = "planted0Secret9"
# Each with @ for the secret.
VALUES = [
    ["node", "server.js", "--api-key", "@"],
    ["node", "--token=@", "--port", "80"],
    ["curl", "-H", "Authorization: Bearer @"],
    ["proxy", "--header", "X-Api-Key:@"],
    ["docker", "-e", "DB_PASSWORD=@", "image"],
    ["sh", "-c", 'node server.js --api-key "@" --port 80'],
    {"HOME": "there", "SHOP_TOKEN": "@"},
    "node server.js --api-key @ --port 80",
    "node server.js --password '@'",
    'env API_KEY="@" node server.js',
    'curl -H "Authorization: Bearer @" http://h',
    'server --config {"apiKey": "@"}',
    "http://h/a?api_key=@&page=1",
]
TAKES_ANY = """
from stores import Store

class Any(Store):
    def __init__(self, namespace, value=None, **options):
        super().__init__(namespace, **options)
        self.value = value

    def search(self, query, k):
        if "box0 of room1" in query.text and self._miss:
            raise OSError(f"cannot start {self.value}")
        return super().search(query, k)
"""


def typed(value, secret):
    return (value if isinstance(value, str) else json.dumps(value)).replace("@", secret)


@pytest.mark.parametrize("value", VALUES, ids=str)
def test_even_a_short_secret_is_cut_out_of_an_option_and_the_rest_is_kept(value):
    text = json.dumps(value)
    assert redact_data({"value": json.loads(text.replace("@", "x7"))}) == {
        "value": json.loads(text.replace("@", "***"))
    }
    for flag in ("--mb-option=", "--mb-sweep=", ""):
        assert redact_command([f"{flag}value={typed(value, 'x7')}"]) == [f"{flag}value={typed(value, '***')}"]


@pytest.mark.parametrize(
    "value",
    [
        ["node", "--no-auth", "server.js", "--auth", "--max-tokens", "5", "--key-file", "a.pem"],
        "node --no-auth server.js --auth --sort-key time",
        "Name the key: what matters most.",
        '{"auth": false, "max_tokens": 5}',
    ],
)
def test_what_is_no_secret_stays(value):
    assert redact_data(value) == value


def test_each_url_of_a_sweep_loses_only_its_key():
    assert redact_command(["url=http://h/a?api_key=x,http://h/b?api_key=y"]) == [
        "url=http://h/a?api_key=***,http://h/b?api_key=***"
    ]


def assert_nowhere(project, *runs):
    assert [run for run in runs if KEY in run.output] == []
    for path in project.root.rglob("*"):
        assert KEY not in path.name
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as bundle:
                assert not any(KEY.encode() in bundle.read(name) for name in bundle.namelist())
        elif path.is_file():
            assert KEY.encode() not in path.read_bytes(), path


@pytest.mark.parametrize("value", [VALUES[0], VALUES[7], VALUES[-1]], ids=str)
def test_a_secret_in_a_sweep_is_in_no_baseline(project, value):
    project.write("takes_any.py", TAKES_ANY)
    sweep = f"--mb-sweep=value={typed(value, KEY)},{typed(value, KEY + 'b')}"
    run = project.pytest("--provider=takes_any.py:Any", sweep, "--update-snapshots")
    assert run.code == 0 and [each["provider"][-8:] for each in run.results] == ["+value=1", "+value=2"], run
    assert len(project.baselines()) == 2
    assert_nowhere(project, run)


def test_a_secret_in_a_command_is_in_no_message_or_bundle(project):
    project.write("takes_any.py", TAKES_ANY)
    flags = ["--provider=takes_any.py:Any", "--mb-option", f"value={typed(VALUES[0], KEY)}"]
    whole, broken = project.pytest(*flags), project.pytest(*flags, '--mb-option=miss=["box2"]', "-n2")
    published = project.command("publish", whole.folder, "--out=bundle.zip")
    assert (whole.code, published.code, broken.verdict) == (0, 0, "incomplete") and broken.says("cannot start")
    assert_nowhere(project, whole, broken, published)
