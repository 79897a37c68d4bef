import numpy as np
import pytest
from spreading import ONE_STEP, WORLD

import dndarray as dnd
from communication.rounds import sums_in_rounds


@pytest.mark.skipif(WORLD.size > 1 and not ONE_STEP, reason="counts the steps of the checks")
def test_many_sums_take_two_agreement_steps():
    terms = np.ones(3)
    with dnd.trace() as t, sums_in_rounds(WORLD, terms, 5) as add_up:
        for _ in range(5):
            add_up()
    assert terms.tolist() == [WORLD.size**5] * 3
    assert t.agreements == 2 * ONE_STEP


@pytest.mark.skipif(not ONE_STEP, reason="only the checks share an error")
def test_a_failure_between_rounds_reaches_all_ranks():
    with pytest.raises(MemoryError, match="midway"), sums_in_rounds(WORLD, np.ones(3), 5) as add_up:
        for i in range(5):
            if (i, WORLD.rank) == (2, 1):
                raise MemoryError("midway")
            add_up()
    assert WORLD.allgather(WORLD.rank) == list(range(WORLD.size))
