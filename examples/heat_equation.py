"""Heat spreading in a square plate with cold edges; the run survives a batch system's time limit.

    mpirun -n 4 python examples/heat_equation.py --checkpoint heat.ckpt --picture heat.png

On SIGUSR1 or SIGTERM it saves a checkpoint and exits with status 75. The same command, on any
number of ranks, then goes on from there.
"""

import argparse
import sys
from contextlib import suppress

import numpy as np
from tqdm import tqdm

import dndarray as dnd

RATE = 0.2  # diffusivity * dt / dx**2; the scheme is stable up to 0.25
WAVES = [(1, 1, 1.0), (3, 2, 0.6), (4, 7, 0.4)]  # half-periods along y and x, and amplitude
TRY_AGAIN = 75
is_first = dnd.MPI_WORLD.rank == 0


def exact_field(n, steps):
    """Return what the scheme must give: it shrinks each sine wave by a known factor per step."""
    h = np.pi / (n - 1)
    y, x = h * dnd.arange(n, split=0)[:, None], h * np.arange(n)
    field = 0
    for p, q, amplitude in WAVES:
        factor = 1 - 2 * RATE * (2 - np.cos(p * h) - np.cos(q * h))
        field += amplitude * factor**steps * dnd.sin(p * y) * np.sin(q * x)
    return field


def advance(u):
    around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    u[1:-1, 1:-1] += RATE * (around - 4 * u[1:-1, 1:-1])


def draw(u, path):
    stride = max(1, len(u) // 1000)
    image = u[::stride, ::stride].numpy(root=0)  # all ranks call it, and one gets the array
    if image is not None:
        from matplotlib.image import imsave

        imsave(path, image, cmap="inferno")


def main(options):
    limit = dnd.TimeLimit()
    u, done = exact_field(options.size, 0), 0
    if options.checkpoint:
        with suppress(FileNotFoundError):
            state = dnd.load_checkpoint(options.checkpoint)
            u, done = state["u"], state["step"]
    if is_first:
        verb = "Resuming" if done else "Starting"
        print(f"{verb} at step {done} on {dnd.MPI_WORLD.size} ranks", flush=True)

    with tqdm(initial=done, total=options.steps, disable=not is_first, mininterval=1) as progress:
        while done < options.steps and not limit.reached():
            advance(u)
            done += 1
            progress.update()
            if options.checkpoint and done % options.every == 0:
                dnd.save_checkpoint(options.checkpoint, {"u": u, "step": done})
    if done < options.steps:
        if options.checkpoint:
            dnd.save_checkpoint(options.checkpoint, {"u": u, "step": done})
        if is_first:
            print(f"Interrupted at step {done}")
        return TRY_AGAIN

    error = float(abs(u - exact_field(len(u), done)).max())
    if is_first:
        print(f"After {done} steps the field is within {error:.1e} of the exact one")
    if options.output:
        dnd.save(options.output, u)
    if options.picture:
        draw(u, options.picture)
    return 0 if error < 1e-9 else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=256, help="grid points along each side")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--checkpoint", help="a directory to resume from and to save to")
    parser.add_argument("--every", type=int, default=1000, help="steps between checkpoints")
    parser.add_argument("--output", help="a .npy file for the final field")
    parser.add_argument("--picture", default="heat.png", help="an image of it, or '' for none")
    sys.exit(main(parser.parse_args()))
