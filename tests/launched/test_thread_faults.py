"""Threads that are late, fail or outlive the program, and an MPI that allows none."""

from faults import assert_ends_with, run


def test_a_late_daemon_thread_is_no_deadlock_and_may_outlive_the_program():
    result = run("""
        y = dnd.ones(4, split=0, comm=comm.Split())
        def work():
            time.sleep(2.5)
            while True:
                y.sum()
        if rank == 1:
            threading.Thread(target=work, daemon=True).start()
        else:
            y.sum()
        total = x.sum()
        if rank == 0:
            print(total)
    """)
    assert (result.returncode, result.stdout) == (0, "66.0\n"), result.stderr


def test_an_exception_in_a_thread_that_has_made_calls_ends_the_job():
    result = run("""
        y = dnd.ones(4, split=0, comm=comm.Split())
        def work():
            y.sum()
            assert rank == 0
            y.sum()
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        time.sleep(100)
    """)
    assert_ends_with(result, "AssertionError", "a thread of rank 1 raised")


def test_threads_may_compute_but_not_communicate_if_mpi_does_not_allow_it():
    result = run(
        """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor() as pool:
            assert pool.submit(lambda: x + 1).result().sum() == 78
            pool.submit(x.sum).result()
        """,
        MPI4PY_RC_THREAD_LEVEL="funneled",
    )
    assert_ends_with(result, "RuntimeError: only the thread that started MPI .*_FUNNELED")
