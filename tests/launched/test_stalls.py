"""A rank that freezes, at any point, must not hang a job that has a timeout."""

import pytest
from faults import assert_ends_with, run

TIMES = {"DNDARRAY_REPORT_AFTER": "0.3", "DNDARRAY_TIMEOUT": "1"}


@pytest.mark.parametrize(
    ("name", "call"),
    [("resplit", "x.resplit(1)"), ("max", "x.max(axis=0)"), ("Split", "comm.Split()")],
)
def test_a_rank_that_freezes_after_the_agreement(name, call):
    result = run(
        f"""
        def agree_and_freeze(*args, agree=comm._agreement.agree):
            return agree(*args), rank and os.kill(os.getpid(), signal.SIGSTOP)
        comm._agreement.agree = lambda *args: agree_and_freeze(*args)[0]
        {call}
        """,
        **TIMES,
    )
    assert_ends_with(result, f"rank 0 .* inside MPI, in {name} at line 4.*TIMEOUT has passed")
    assert result.stderr.count(f"in {name} at line 4") == 2  # a report comes first


def test_a_rank_that_has_finished_waits_for_a_busy_rank_but_not_for_a_frozen_one():
    result = run(
        """
        if rank == 1:
            time.sleep(3)
            print("outlived the timeout", flush=True)
            os.kill(os.getpid(), signal.SIGSTOP)
        """,
        **TIMES,
    )
    assert_ends_with(result, "rank 0 reached the end .* rank 1 has given no sign of life")
    assert "outlived the timeout" in result.stdout


def test_the_job_ends_even_if_aborting_stalls():
    result = run(
        """
        import ctypes, types
        from communication import waiting
        stalling = types.SimpleNamespace(Abort=lambda _: ctypes.PyDLL(None).sleep(100))
        waiting.MPI, waiting._SECONDS_TO_ABORT = types.SimpleNamespace(COMM_WORLD=stalling), 0.5
        time.sleep(100 * rank)
        x.sum()
        """,
        **TIMES,
    )
    assert_ends_with(result, "in sum at line 6 for rank 1.*TIMEOUT has passed")
