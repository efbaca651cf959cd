"""Peak memory of `train` and `predict` against the number of photos, up to ten times HAM10000's.

python benchmarks/memory_networks.py [COUNT...]

The photos are synthetic. The network is tiny, since a real one adds the same to every row.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import time_and_peak
from PIL import Image

TINY = ["size=48", "depth=1", "width=4", "epochs=1", "batch=256", "views=1"]


def write_photos(folder, count):
    random, lines = np.random.default_rng(0), ["image_id,lesion_id,dx"]
    (folder / "images").mkdir()
    for number in range(count):
        blotches = Image.fromarray(random.integers(80, 256, (14, 14, 3), np.uint8))
        blotches.resize((56, 56)).save(folder / "images" / f"photo_{number:06}.jpg")
        lines.append(f"photo_{number:06},lesion_{number // 2},{'nv' if number // 2 % 9 else 'mel'}")
    (folder / "labels.csv").write_text("\n".join(lines))


if __name__ == "__main__":
    print("| Photos | `train` | `predict` |\n|---|---|---|")
    training = ["train", "images", "--labels", "labels.csv", "--label", "dx", "--model", "cnn"]
    training += [word for setting in TINY for word in ("--param", setting)]
    for count in map(int, sys.argv[1:] or (1_000, 10_015, 100_150)):
        with tempfile.TemporaryDirectory() as scratch:
            write_photos(Path(scratch), count)
            peaks = [
                time_and_peak(*command, "--jobs", "1", folder=scratch)[1]
                for command in (training, ["predict", "model.medclf", "images"])
            ]
        print(f"| {count:,} | {peaks[0]:,.0f} MB | {peaks[1]:,.0f} MB |", flush=True)
