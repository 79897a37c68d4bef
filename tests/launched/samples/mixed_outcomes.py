"""Tests that go wrong on the last rank alone. ``test_plugin.py`` runs them and reads the report."""

import time

import numpy as np
import pytest

import dndarray as dnd
from communication.settings import settings

IS_LAST = dnd.MPI_WORLD.rank == dnd.MPI_WORLD.size - 1


def total(n=6, comm=None):
    return int(dnd.array(np.arange(n), split=0, comm=comm).sum())


@pytest.fixture
def bad_setup():
    assert not IS_LAST
    total()


@pytest.fixture
def bad_teardown():
    yield
    assert not IS_LAST
    total()


def test_passed_with_each_split(comm, split):
    assert dnd.ones((comm.size, 3), split=split).sum() == 3 * comm.size


@pytest.mark.parametrize("word", {"one", "two", "three", "four", "five"})
def test_passed_in_one_order(comm, word):
    assert set(comm.allgather(word)) == {word}


def test_failed_after_the_last_collective():
    total()
    print(f"printed by rank {dnd.MPI_WORLD.rank}")
    assert not IS_LAST, "only the last rank sees this"


def test_failed_before_a_collective():
    assert not IS_LAST
    total()


def test_passed_after_that():
    assert total(5) == 10


def test_failed_on_a_sub_communicator(comm):
    sub = comm.Split(0)
    try:
        assert not IS_LAST
        total(comm=sub)
    finally:
        if not IS_LAST:
            sub.Free()


def test_failed_with_a_message_under_way(comm):
    if comm.rank == 0:
        comm.Send(np.array([1]), comm.size - 1)
    assert not IS_LAST


def test_passed_with_a_fresh_message(comm):
    box = np.array([2 * (comm.rank == 0)])
    if comm.rank == 0:
        comm.Send(box, comm.size - 1)
    elif IS_LAST:
        comm.Recv(box, 0)
        assert box == 2


def test_failed_instead_of_sending(comm):
    assert not IS_LAST
    comm.Recv(np.zeros(1), comm.size - 1)


def test_error_in_setup(bad_setup):
    total()


def test_error_in_teardown(bad_teardown):
    total()


@pytest.mark.skipif(IS_LAST, reason="one rank cannot")
def test_skipped_by_a_mark():
    total()


def test_failed_by_skipping_a_collective():
    if IS_LAST:
        pytest.skip("one rank will not")
    total()


@pytest.mark.xfail(strict=True)
def test_xfail_on_one_rank():
    assert not IS_LAST


def test_failed_in_a_subtest(subtests):
    with subtests.test():
        assert not IS_LAST


def test_passed_after_a_long_wait(monkeypatch):
    monkeypatch.setattr(settings, "report_after", 0.1)
    time.sleep(0.6 * IS_LAST)
    assert total() == 15


def test_passed_at_the_end():
    assert total(4) == 6
