from launching import ROOT, launch_source

GATHERS = """
    import unequal
    import numpy as np
    import dndarray as dnd
    from communication import pool
    from communication.node import node

    comm, data = dnd.MPI_WORLD, np.arange(600.0 * 640).reshape(600, 640)
    for local_fact in pool.is_cheap(data.nbytes), node.cores:
        assert len(set(comm.allgather(local_fact))) > 1
    for sizes in [320, 320, 0], [0, 320, 320], [100, 240, 300]:
        x = dnd.distribute(data, dnd.Mesh((3,)), [dnd.Shard(1, sizes=sizes)])
        for y in x, unequal.with_own_strides(x):
            for result in y, y.resplit(0), comm.Allgatherv(y.larray, 1):
                np.testing.assert_array_equal(result.numpy(), data)
"""


def test_ranks_on_unequal_nodes_gather_the_same_array():
    env = {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}", "DNDARRAY_TIMEOUT": "30"}
    launch_source(GATHERS, ranks=3, env=env, check=True)
