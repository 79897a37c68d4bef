import pytest

from dndarray_launcher import take_ranks


@pytest.mark.parametrize(
    ("given", "ranks", "rest"),
    [
        ("run -n 4 a.py -n 5", 4, "run a.py -n 5"),
        ("run --smallest 9 --strict -n2 -m a", 2, "run --smallest 9 --strict -m a"),
        ("-n 3 doctor", 3, "doctor"),
        ("run a.py -n 5", None, "run a.py -n 5"),
        ("run -m a -n 5", None, "run -m a -n 5"),
    ],
)
def test_only_the_commands_own_flag_gives_the_ranks(given, ranks, rest):
    assert take_ranks(given.split()) == (ranks, rest.split())


@pytest.mark.parametrize("given", ["run -n", "run -n 0 a.py", "run -n a.py"])
def test_a_bad_count_is_refused(given, capsys):
    with pytest.raises(SystemExit):
        take_ranks(given.split())
    assert "positive number of ranks" in capsys.readouterr().err
