"""Training time per image against a plain PyTorch loop, and `dfnn` at the study's size.

Both loops train the same layers on the same files with AdamW, the same batch and the same kinds
of augmentation, at full size throughout, on the best device. The first step of each is left out.
Our time includes decoding every image, which a real training does in its first epoch only.
"""

import time
from contextlib import contextmanager

import numpy as np
import torch
from harness import Row, best_time, data_folder
from PIL import Image
from sklearn.datasets import make_classification
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from medclf.core import allocator, events
from medclf.deep.cache import shared_cache
from medclf.deep.classifiers import Cnn, Transfer
from medclf.deep.devices import pick_device
from medclf.deep.light import LightCnn
from medclf.learn.dfnn import Dfnn

DEVICE = pick_device(None)


class Files(Dataset):
    def __init__(self, paths, size):
        self.paths = paths
        self.transform = v2.Compose(
            [
                v2.Resize(size),
                v2.RandomAffine(180, translate=(0.08, 0.08), scale=(0.77, 1.3)),
                v2.RandomHorizontalFlip(),
                v2.RandomVerticalFlip(),
                v2.ColorJitter(0.25, 0.25, 0.25),
                v2.ToImage(),
                v2.ToDtype(torch.float32, scale=True),
            ]
        )

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB")), index % 2


def now():
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


def our_seconds(model, paths):
    marks = {}

    @contextmanager
    def stopwatch(title, total):
        marks[title] = [now()]
        yield lambda count: count and marks[title].append(now())

    shared_cache.cache_clear()
    token = events.display.set(stopwatch)
    model.fit(paths, np.arange(len(paths)) % 2)
    events.display.reset(token)
    decoding, steps = marks["Decoding images"], marks["Training"][1:]
    return (decoding[-1] - decoding[0]) / len(paths) + np.mean(np.diff(steps)) / model.batch


def plain_seconds(model, paths):
    layers = model._layers(fresh=True)
    model._paces(layers)
    network = torch.nn.Sequential(layers.body, layers.dropout, layers.head).to(DEVICE).train()
    optimiser = torch.optim.AdamW(p for p in network.parameters() if p.requires_grad)
    workers = 0 if DEVICE.type == "cpu" else 4  # on the CPU they would take the network's cores
    loader = DataLoader(Files(paths, model.size_), model.batch, shuffle=True, num_workers=workers)
    steps = []
    for x, y in loader:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(x.to(DEVICE)), y.to(DEVICE)).backward()
        optimiser.step()
        steps.append(now())
    return (steps[-1] - steps[0]) / (len(steps) - 1) / model.batch


def run():
    allocator.allow_tuning()  # as the command line does
    folder = data_folder() / "image/dermoscopy/ham10000/images"
    paths = sorted(map(str, folder.glob("*.jpg")))
    trainings = {
        "`transfer` (ConvNeXt-T)": (Transfer(start_size=1.0), 3),
        "`transfer` (ResNet-18)": (Transfer(backbone="resnet18.a1_in1k", start_size=1.0), 4),
        "`light-cnn`": (LightCnn(), 5),
        "`cnn`": (Cnn(), 20),
    }
    rows = []
    for name, (model, steps) in trainings.items():
        some = paths[: model.batch * (steps if DEVICE.type == "cpu" else 50)]
        ours = our_seconds(model.set_params(epochs=1, sampling="none"), some)
        task = f"Training {name} on the {DEVICE.type.upper()}, per image"
        rows.append(
            Row(task, ours * 1e3, plain_seconds(model, some) * 1e3, "PyTorch loop", 2, "ms")
        )
    X, y = make_classification(3252, 28, n_informative=12, n_classes=6, random_state=0)
    seconds = best_time(lambda: Dfnn(**Dfnn.presets["paper"]).fit(X, y), 1)
    return [*rows, Row("`dfnn`, 300 epochs on 3,252 synthetic rows of 28 columns", seconds)]
