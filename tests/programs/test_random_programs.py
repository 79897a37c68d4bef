"""Seeded random programs against NumPy. ``PROGRAM_SEEDS=100:5000`` runs another range of seeds."""

import os

import pytest
from programs.chaining import Program
from spreading import WORLD

import dndarray as dnd
from communication.settings import settings

SEEDS = range(*map(int, os.environ.get("PROGRAM_SEEDS", "0:100").split(":")))
STEPS = 12
KINDS = 4


def run_programs(kind, comm=WORLD):
    """Run the seeds of one kind, so that a seed always means the same program."""
    for seed in SEEDS:
        if seed % KINDS == kind:
            Program(seed, comm).run(STEPS)


def test_programs_match_numpy():
    run_programs(0)


def test_programs_match_numpy_in_small_panels(small_panels):
    run_programs(1)


def test_programs_match_numpy_under_a_default_split(small_panels, monkeypatch):
    monkeypatch.setattr(settings, "split", 0)
    assert dnd.zeros(3).split == 0
    run_programs(2)


def test_programs_match_numpy_on_a_sub_communicator(small_panels):
    run_programs(3, WORLD.Split(WORLD.rank == 1 and WORLD.size > 2, -WORLD.rank))


def test_a_wrong_result_shows_the_seed_and_the_program():
    with pytest.raises(AssertionError) as failure:
        Program(7).run(1, {"wrong": ["xp.ones(3) * {x}.ndim + (xp is np)"]})
    assert "seed 7:\nv0 = array(" in failure.value.__notes__[0]
    assert "(xp is np)" in failure.value.__notes__[0]
