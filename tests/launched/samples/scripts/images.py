"""A stack of noisy frames: filters, labels, pictures and files of several formats."""

import glob
import os

import h5py
import matplotlib.pyplot as plt
import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage, signal, stats

os.makedirs("images/frames")
rng = np.random.default_rng(7)
y, x = np.mgrid[:72, :80]
spots = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 18) for a, b in rng.integers(8, 64, (5, 2)))
stack = rng.poisson(20 + 200 * spots, (6, 72, 80)).astype(np.uint16)
stack += rng.integers(0, 3, stack.shape, dtype=np.uint16)
frames = stack / 1.0
for frame in frames:
    frame -= np.median(frame)
    frame[0][:3] = 0
smooth = np.array([ndimage.gaussian_filter(frame, 1.5) for frame in frames])
filtered = np.empty_like(frames)
ndimage.median_filter(frames, 3, output=filtered)
image = smooth.mean(axis=0)
labels, count = ndimage.label(image > np.percentile(image, 95))
print(count, np.bincount(labels.ravel()), filtered.sum(), frames[:, 0, :4])
print(np.round(ndimage.center_of_mass(image, labels, 1), 4), stats.skew(image, None).round(6))
print(signal.fftconvolve(image, np.ones((3, 3)), "same").max().round(5))
print(np.ma.masked_less(image, 1).mean().round(6), np.where(image > 9, "spot", "sky")[0, :2])
print(np.apply_along_axis(lambda line: line.max() + rng.random(), 1, image)[:3].round(5))

for i, frame in enumerate(stack[:2]):
    tifffile.imwrite(f"images/frames/{i}.tif", frame)
print([int(tifffile.imread(name).sum()) for name in sorted(glob.glob("images/frames/*.tif"))])
Image.fromarray(stack[0].clip(0, 255).astype(np.uint8)).save("images/first.png")
with h5py.File("images/stack.h5", "w") as file:
    file.create_dataset("raw", data=stack, compression="gzip", track_times=False)
with h5py.File("images/stack.h5", "a") as file:
    file["raw"].attrs["total"] = file["raw"][:].sum()
    print(list(file), file.filename)
with h5py.File("images/stack.h5") as file:
    print(
        file["raw"].attrs["total"], np.array_equal(file["raw"][...], stack), file["raw"][1:].max()
    )
    print(file["raw"][1, ::2].sum(), file["raw"][[0, 2], 3].shape)
stack.tofile("images/stack.raw")
print(np.fromfile("images/stack.raw", np.uint16).reshape(stack.shape)[2, 3, :4])

figure, (left, right) = plt.subplots(1, 2, figsize=(3, 2))
left.imshow(stack[0])
left.contour(x, y, spots, 2)
right.hist(stack.ravel(), 10)
right.plot(stack[0, 30])
right.scatter(x.ravel(), stack[1].ravel(), 1, y.ravel())
figure.savefig("images/overview.png", dpi=40)
print(plt.imread("images/overview.png").shape)
