import random

import pytest
from meshing import all_placements, check_move, check_product
from spreading import WORLD, jumble, ramp

import dndarray as dnd


@pytest.mark.parametrize("shape", [(2, 3), (2, 2, 2)])
def test_sampled_pairs_of_placements(shape):
    size = 6 if len(shape) == 2 else 8
    if WORLD.size < size:
        pytest.skip(f"needs {size} ranks")
    choices = random.Random(0)
    mesh = dnd.Mesh(shape, ranks=choices.sample(range(WORLD.size), size))
    for _ in range(60):
        first, second = choices.choices(all_placements(mesh), k=2)
        check_move(ramp(7, 5), mesh, first, second)
        check_product(jumble(5, 7), ramp(7, 4), mesh, first, second)
