"""The how-to from a raw export to a red gate, taken from its page."""

from tests.ci.test_tutorial import blocks

PAGE = "how-to/chat-logs.md"


def test_five_commands_lead_to_a_red_gate(tmp_path, shell):
    set_up, gate, _ = blocks(PAGE, "sh")
    (change,), (summary,) = blocks(PAGE, "python"), blocks(PAGE, "text")
    assert len((set_up + gate).splitlines()) == 5
    green = shell(set_up + gate, tmp_path)
    assert green.returncode == 0, green

    provider = tmp_path / "memory_provider.py"
    before, line, after = provider.read_text(encoding="utf-8").partition("        for turn in session.turns:")
    provider.write_text(before + change + line + after, encoding="utf-8")
    red = shell(gate, tmp_path)

    assert red.returncode == 1, red
    assert summary.removesuffix(" ...\n") in red.stdout
