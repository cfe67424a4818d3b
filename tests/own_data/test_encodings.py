import gzip

import pytest

from pytest_memorybench.support.decoding import decode
from pytest_memorybench.support.errors import UsageError
from tests.own_data.support import custom, example, histories, saved

POLISH = "role,text,question,answer\nuser,Mieszkam w Łodzi i lubię jabłka,,\n,,Gdzie mieszkam?,Łódź\n"


def test_a_file_that_is_not_unicode_warns_and_names_the_encoding(tmp_path):
    path = saved(tmp_path, POLISH.encode("cp1250"))
    named = custom(path, encoding="windows-1250")
    assert histories(named)[0].sessions[0].turns[0].text == "Mieszkam w Łodzi i lubię jabłka"
    assert "read as cp1250" in named.warnings[0]
    western = custom(saved(tmp_path, example("csv").encode("cp1252")))
    assert "team.txt is not Unicode, and was read as Windows-1252" in western.warnings[0]


def test_another_code_page_is_never_read_in_silence(tmp_path):
    [warning] = custom(saved(tmp_path, POLISH.encode("cp1250"))).warnings
    assert "Windows-1252" in warning


@pytest.mark.parametrize(
    "text", ["😀😀🎉 lol!!!! ???", "x=$a+$b*(c^2)%3 ~~~ ###", "我喜欢iPhone和AI！", "£5 ½ ° ©", "a"]
)
@pytest.mark.parametrize(
    ("encoding", "option"), [("utf-8", None), ("utf-8-sig", None), ("utf-16", "cp1251"), ("utf-32", None)]
)
def test_unicode_is_read_exactly_however_odd_it_looks(text, encoding, option):
    content = f"role,text\nuser,{text}\n"
    assert decode(content.encode(encoding), "file", option)[::2] == (content, None)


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
