from pytest_memorybench.cli.main import main

PROPERTIES = "isolation,prefix-names,case-names,wildcard-names,no-repeats,busy-neighbour"


def test_the_lives_of_several_users_are_replayed_in_any_selection(system, capsys):
    check = ["check", "--provider=systems.py:Extractor", "--recordings=recordings"]
    assert main([*check, f"--property={PROPERTIES}"]) == 0
    assert "6 passed" in capsys.readouterr().out
    assert main([*check, "--property=no-repeats,wildcard-names,isolation", "--record=none"]) == 0
    assert "3 passed" in capsys.readouterr().out
