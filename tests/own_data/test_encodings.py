"""Every reader of a user's file takes Unicode or the option `encoding`, and guesses nothing."""

import gzip
import json
import re

import pytest

import pytest_memorybench
from pytest_memorybench.cli.main import main
from pytest_memorybench.support.decoding import decode
from pytest_memorybench.support.errors import UsageError
from tests.datasets import changing, doing, samples
from tests.own_data.support import custom, histories, saved
from tests.support import SUITE

SAID = "Mieszkam w Łodzi i lubię jabłka"
POLISH = f"role,text,question,answer,evidence\nuser,{SAID},,,\n,,Gdzie mieszkam?,Łodzi,Mieszkam w Łodzi\n"
BOTH_FIXES = r"is not UTF-8: it may be in an old code page\. Save it as UTF-8, or name its encoding, as in "
UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def test_an_old_code_page_is_refused_until_it_is_named(tmp_path):
    path = saved(tmp_path, POLISH.encode("cp1250"))
    with pytest.raises(UsageError, match=rf"team\.txt {BOTH_FIXES}--mb-data-option encoding="):
        custom(path)
    for name in ("windows-1250", "CP1250", 1250):
        dataset = custom(path, encoding=name)
        assert (histories(dataset)[0].sessions[0].turns[0].text, dataset.label) == (SAID, "custom-team")


def test_a_baseline_outlives_saving_the_file_as_utf_8_whether_the_option_stays_or_goes(project):
    path = saved(project.root, POLISH.encode("cp1250"), "team.csv")
    project.write("test_own.py", SUITE.replace('"locomo", data="tiny.json"', '"custom"'))
    arguments, option = ["test_own.py", "--provider=bm25", "--mb-data=team.csv"], "--mb-data-option=encoding=cp1250"
    assert project.pytest(*arguments).refused("Save it as UTF-8", "--mb-data-option encoding=")
    assert project.pytest(*arguments, option, "--update-snapshots").code == 0
    path.write_bytes(POLISH.encode())
    assert [project.pytest(*arguments, *more).verdict for more in ([], [option])] == ["pass", "pass"]


def test_python_is_told_its_own_keyword(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=BOTH_FIXES + re.escape('data_option={"encoding": ')):
        pytest_memorybench.run("custom", "bm25", data=saved(tmp_path, POLISH.encode("cp1250")))


LOG = json.dumps([{"role": "user", "content": SAID}, {"role": "assistant", "content": "Tak."}], ensure_ascii=False)
LABELS = f"question,gold,answer,correct\nWho wrote that {SAID} in the note?,Ada,It was Bob,true\n"
REPLY = f'{{"id": "talk-q001", "response": "{SAID}"}}'
SCORE = "score results.jsonl --data=locomo.json --out=out --similarity=off"
# A command, its file and that file's text.
COMMANDS = {
    "validate": ("validate team.csv", "team.csv", POLISH),
    "import-json": ("import log.jsonl --out=out.json", "log.jsonl", f'{{"messages": {LOG}}}'),
    "import-csv": ("import log.csv --out=out.json", "log.csv", 'messages\n"{}"\n'.format(LOG.replace('"', '""'))),
    "import-semicolons": ("import log.csv --out=out.json", "log.csv", f"role;content\nuser;{SAID}, tak\n"),
    "import-tabs": ("import log.csv --out=out.json", "log.csv", f"role\tcontent\r\nuser\t{SAID}, tak\r\n"),
    "score": (SCORE, "results.jsonl", REPLY),
    "score-prompts": (f"{SCORE} --prompts=prompts", "prompts/answer.txt", f"{SAID} {{context}} {{question}}"),
    "audit-judge": ("audit-judge labels.csv --show", "labels.csv", LABELS),
    "audit-judge-prompts": (
        "audit-judge labels.csv --show --prompts=prompts",
        "prompts/answer.txt",
        f"{SAID} {{context}} {{question}}",
    ),
}


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_reads_alike(name, encoding, tmp_path, monkeypatch, capsys):
    command, file, text = COMMANDS[name]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prompts").mkdir()
    samples.write(tmp_path / "locomo.json", [samples.locomo()])
    saved(tmp_path, LABELS, "labels.csv")
    saved(tmp_path, REPLY, "results.jsonl")
    saved(tmp_path, text.encode(encoding), file)
    arguments = command.split()
    if encoding == "cp1250":
        assert main(arguments) == 4
        assert re.search(f"{BOTH_FIXES}--data-option encoding=", "".join(capsys.readouterr()))
        assert main([*arguments, "--data-option", "encoding=klingon"]) == 4
        assert "There is no encoding 'klingon'" in capsys.readouterr().err
        arguments += ["--data-option", "encoding=cp1250"]
    assert main(arguments) == 0
    shown = capsys.readouterr().out
    if command.startswith("import"):
        shown = str(json.loads((tmp_path / "out.json").read_bytes()))
    elif command.startswith("score"):
        shown = str(
            [json.loads(line) for path in tmp_path.glob("out/*.jsonl") for line in path.read_bytes().splitlines()]
        )
    assert SAID in shown or name == "validate"


@pytest.mark.parametrize("command", ["import log.jsonl --out=out.json", "audit-judge"])
def test_a_command_without_a_dataset_takes_no_other_data_option(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, f'{{"messages": {LOG}}}', "log.jsonl")
    assert main([*command.split(), "--data-option", "encodng=cp1250"]) == 4
    assert "Did you mean 'encoding'?" in capsys.readouterr().err


def _unpacked_facts(folder):
    return saved(folder, gzip.decompress(changing.factconsolidation(folder).read_bytes()), "facts.json")


# How to write a small file or folder in each layout, and a word in it.
LAYOUTS = {
    "locomo": (lambda folder: samples.write(folder / "a.json", [samples.locomo()]), "kiln"),
    "smoke": (lambda folder: samples.write(folder / "a.json", [samples.locomo()]), "kiln"),
    "longmemeval": (lambda folder: samples.write(folder / "a.json", [samples.longmemeval()]), "goats"),
    "hotpotqa": (lambda folder: samples.write(folder / "a.json", [samples.hotpotqa()]), "metal"),
    "convomem": (lambda folder: samples.write(folder / "a.json", [samples.convomem()]), "blue"),
    "beam": (samples.beam, "map"),
    "factconsolidation": (_unpacked_facts, "Esker"),
    "personamem": (changing.personamem, "play"),
    "memora-bench": (changing.memora, "Nice"),
    "memorycode": (doing.memorycode, "lunch"),
    "prefeval": (doing.prefeval, "stairs"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_dataset_takes_the_option_and_its_cache_keeps_encodings_apart(name, tmp_path):
    write, word = LAYOUTS[name]
    (tmp_path / "own").mkdir()
    data = write(tmp_path / "own")
    label = samples.opened(name, data).label
    for path in (tmp_path / "own").rglob("*"):
        if path.suffix in (".json", ".jsonl", ".csv"):
            path.write_bytes(path.read_bytes().replace(word.encode(), b"\xa3\xf3d\x9f"))
    for encoding, expected in [("cp1252", "£ódŸ"), ("cp1250", "Łódź")]:
        dataset = samples.opened(name, data, options={"encoding": encoding})
        assert expected in repr(histories(dataset)) and dataset.label == label
    with pytest.raises(UsageError, match=BOTH_FIXES):
        samples.opened(name, data)


@pytest.mark.parametrize(
    "text", ["😀😀🎉 lol!!!! ???", "x=$a+$b*(c^2)%3 ~~~ ###", "我喜欢iPhone和AI！", "£5 ½ ° ©", "a"]
)
@pytest.mark.parametrize("option", [None, "cp1251"])
def test_unicode_is_read_exactly_however_odd_it_looks(text, option):
    content = f"role,text\nuser,{text}\n"
    for data in (content.encode(), *(f"\ufeff{content}".encode(encoding) for encoding in UNICODE)):
        assert decode(data, "file", option) == content


@pytest.mark.parametrize(
    ("data", "option", "message"),
    [
        ("role,text".encode("utf-16-le"), None, "UTF-16 without a byte-order mark.* encoding=utf-16-le"),
        ("role,text".encode("utf-16")[:-1], "cp1250", "starts as UTF-16, but is damaged"),
        (b"\xef\xbb\xbfcaf\xe9", "cp1252", "starts as UTF-8, but is damaged"),
        (b"caf\x81", "cp1252", "neither UTF-8 nor cp1252"),
    ],
)
def test_bytes_that_do_not_fit_are_refused_with_the_cause(data, option, message):
    with pytest.raises(UsageError, match=message):
        decode(data, "file", option)


def test_a_stray_nul_does_not_make_a_file_utf_16():
    assert decode("a\0b,ż".encode(), "file", None) == "a\0b,ż"


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13", "undefined", "", "a\0", True])
def test_an_unknown_encoding_is_refused_even_for_a_file_in_utf_8(name, tmp_path):
    with pytest.raises(UsageError, match="There is no encoding"):
        custom(saved(tmp_path, POLISH), encoding=name)
    with pytest.raises(UsageError, match="There is no encoding"):
        samples.opened("synthetic", options={"encoding": name})


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (lambda: gzip.compress(b"[" + b"[]," * 20 * 2**20, 1), "unpacks to over 100 times its size"),
        (lambda: b"[" + b"{}," * 2_000_001, "more than 2,000,000 opening brackets"),
        (lambda: b"[" + b"1," * 10_000_001, "more than 10,000,000 separators"),
        (lambda: b"[" + b"[]," * 5000 + b"[]]", "There are 991 more"),
    ],
    ids=["packed", "objects", "values", "problems"],
)
def test_a_file_that_would_swell_in_memory_is_refused(tmp_path, content, limit):
    with pytest.raises(UsageError, match=limit):
        custom(saved(tmp_path, content()))
