"""What scripts do besides arithmetic. Ranks that disagreed on a value would fail at a sum."""

import bz2
import datetime
import importlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

x = importlib.import_module("numpy").ones(5000)


def is_shared(value):
    """Return whether a sum comes out as it would if all ranks had this value."""
    number = sum(i * byte for i, byte in enumerate(repr(value).encode())) % 9973
    return bool((x * number).sum() == 5000 * number)


lines = [input("name? "), *sys.stdin]
print(lines, is_shared(lines), is_shared(set("abcdefgh")), is_shared(uuid.uuid4()))
print(is_shared([np.random.default_rng().random(), np.random.rand(), random.random()]))
print(is_shared([np.random.RandomState().rand(), random.Random().random()]))
print(is_shared([datetime.datetime.now(), time.time()]))
start = time.perf_counter()
while time.perf_counter() - start < 0.02:
    x.sum()

with tempfile.TemporaryDirectory() as folder:
    np.savez(Path(folder, "a.npz"), x=x, small=[1, 2])
    print(is_shared(folder), os.listdir(folder), np.load(Path(folder, "a.npz"))["x"].sum())
with tempfile.NamedTemporaryFile("w+") as file:
    print("kept", file=file, flush=True)
    print(Path(file.name).read_text(), file.seek(0), file.read())
print(os.path.exists(folder), os.path.exists(file.name))

for word in ("one", "two"):
    with open("notes.txt", "a") as file:
        print(file.tell(), word, file=file)
with open("notes.txt", "r+") as file:
    file.write(file.readline().upper())
with bz2.open("notes.bz2", "at") as file:
    file.write("packed")
shutil.copy("notes.txt", "copy.txt")
os.rename("copy.txt", "moved.txt")
print(Path("moved.txt").read_text(), Path("moved.txt").unlink())
for attempt in (lambda: Path("notes.txt").touch(exist_ok=False), lambda: os.remove("moved.txt")):
    try:
        attempt()
    except OSError as error:
        print(error)
subprocess.run("echo once >> shell.txt", shell=True, check=True)
with sqlite3.connect("runs.db") as base:
    base.execute("create table runs (total)").execute("insert into runs values (?)", [x.sum()])
print(base.execute("select * from runs").fetchall())
base.close()
with ThreadPoolExecutor(2) as pool:
    print(list(pool.map(lambda k: float((x * k).sum()), range(4))))
