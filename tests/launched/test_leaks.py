from pathlib import Path

from launching import launch


def test_ten_thousand_operations_leak_nothing():
    result = launch(Path(__file__).with_name("samples") / "mixed_operations.py", check=True)
    assert result.stderr == ""  # MPICH lists the datatypes that were never freed
