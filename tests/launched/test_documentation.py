import runpy
from pathlib import Path

import pytest
from launching import ROOT, launch

SAMPLES = Path(__file__).with_name("samples") / "documentation.py"
# The plugins are named, so that they also load from a checkout that is not installed.
PYTEST = ("-m", "pytest", "-q", "-p", "pytest_mpi", "-p", "pytest_dndarray", "--with-mpi")
ENVIRONMENT = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "GLOO_SOCKET_IFNAME": "lo"}
RUN_ELSEWHERE = {"heat_equation.py"}  # in test_jobs.py
EXAMPLES = sorted(path for path in ROOT.glob("examples/*.py") if path.name not in RUN_ELSEWHERE)


def test_the_code_in_the_manual_and_in_docstrings_runs(tmp_path):
    launch(*PYTEST, "--tb=short", SAMPLES, env=ENVIRONMENT, cwd=tmp_path, timeout=300, check=True)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_passes_its_own_check(example, tmp_path):
    runner = PYTEST if example.name.startswith("test_") else ()
    ranks = 4 if example.name.startswith("mesh_") else 2
    assert launch(*runner, example, ranks=ranks, env=ENVIRONMENT, cwd=tmp_path, check=True).stdout


def test_the_table_of_numpy_names_is_up_to_date():
    script = runpy.run_path(ROOT / "scripts/numpy_names.py")
    page = script["PAGE"].read_text(encoding="utf-8")
    if script["NUMPY"] not in page:
        pytest.skip("the table was made with another version of NumPy")
    assert page == script["page_text"](), "run: python scripts/numpy_names.py"
