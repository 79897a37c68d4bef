"""Rank the pages of a random web, in which a few pages get most of the links.

mpirun -n 4 python examples/pagerank.py
"""

import dndarray as dnd
from dndarray import sparse
from dndarray.sparse.linalg import LinearOperator, gmres

PAGES, LINKS, DAMPING = 20_000, 150_000, 0.85


def random_web():
    """Return the matrix that counts in ``[i, j]`` the links from page j to page i."""
    rng = dnd.random.default_rng(0)
    sources = rng.integers(0, PAGES, LINKS, split=0)
    targets = (PAGES * rng.random(LINKS, split=0) ** 4).astype(int)
    triplets = dnd.ones(LINKS, split=0), (targets, sources)
    # With even cuts, the first rank would hold most of the entries.
    return sparse.csr_array(triplets, shape=(PAGES, PAGES), balance=True)


def surfer(links):
    """Return the step of a surfer who follows a link, or goes anywhere from a page without any."""
    leaving = links.sum(axis=0)
    follow, is_dead_end = links / dnd.maximum(leaving, 1), leaving == 0
    return lambda rank: follow @ rank + (rank * is_dead_end).sum() / PAGES


def pagerank(step, start):
    """Repeat the damped step until the ranks settle."""
    rank, change = start, 1.0
    while change > 1e-12:
        previous, rank = rank, DAMPING * step(rank) + (1 - DAMPING) / PAGES
        change = abs(rank - previous).sum()
    return rank


if __name__ == "__main__":
    links = random_web()
    step, uniform = surfer(links), dnd.full(PAGES, 1 / PAGES, split=0)
    rank = pagerank(step, uniform)

    # The same ranks solve a linear system, which needs no matrix of its own.
    system = LinearOperator(links.shape, lambda x: x - DAMPING * step(x), dtype=float)
    solution, info = gmres(system, (1 - DAMPING) * uniform, rtol=1e-12)
    assert info == 0 and abs(rank - solution).sum() < 1e-9 and abs(rank.sum() - 1) < 1e-9

    best, shares = dnd.argsort(-rank)[:5].tolist(), links.data.lshape_map[:, 0].tolist()
    if links.comm.rank == 0:
        print(f"The best pages are {best}. The processes hold {shares} entries")
