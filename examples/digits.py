"""Train a small network on scikit-learn's digits, with each rank taking a share of every batch.

mpirun -n 4 python examples/digits.py
"""

import torch
from sklearn.datasets import load_digits

import dndarray as dnd

EPOCHS = 10

digits = load_digits()
images = dnd.array(digits.data, dtype=dnd.float32, split=0) / 16
labels = dnd.array(digits.target, split=0)
held_out = dnd.arange(len(labels), split=0) % 5 == 0
training = images[~held_out], labels[~held_out]

dnd.nn.init_process_group()
torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
model = torch.nn.parallel.DistributedDataParallel(network.to(images.device))
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)

for epoch in range(EPOCHS):
    for x, y in dnd.nn.batches(*training, size=64, seed=epoch):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(x), y).backward()
        optimiser.step()

with torch.no_grad():
    guesses = dnd.array(network(images.larray).argmax(dim=1), is_split=0)
accuracy = float((guesses == labels)[held_out].mean())
assert accuracy > 0.93, accuracy
if images.comm.rank == 0:
    print(f"After {EPOCHS} epochs, {accuracy:.1%} of the held-out digits are read correctly")
torch.distributed.destroy_process_group()
