"""Training time per image against a plain PyTorch loop, and `dfnn` at the study's size.

Both loops train the same layers on the same files with AdamW, and have the same batch, kinds of
augmentation, threads and precision, at full size throughout, on the best device. The first step of
each is left out. Our time includes decoding, which a real training does in its first epoch only.
"""

import tempfile
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import timm
import torch
from harness import Row, best_time, data_folder
from plain_loop import DEVICE, batches, now, step
from sklearn.datasets import make_classification

from medclf.core import allocator, events
from medclf.core.options import Options
from medclf.deep.cache import shared_cache
from medclf.deep.classifiers import Cnn, Transfer
from medclf.deep.devices import has_bfloat16
from medclf.deep.light import LightCnn
from medclf.learn.dfnn import Dfnn


def our_seconds(model, paths):
    marks = {}

    @contextmanager
    def stopwatch(title, total):
        marks[title] = [now()]
        yield lambda count: count and marks[title].append(now())

    shared_cache.cache_clear()
    token = events.display.set(stopwatch)
    model.fit(paths, np.arange(len(paths)) % 2, options=Options(jobs=torch.get_num_threads()))
    events.display.reset(token)
    decoding, steps = marks["Decoding images"], marks["Training"][1:]
    return (decoding[-1] - decoding[0]) / len(paths) + np.mean(np.diff(steps)) / model.batch


def plain_seconds(model, paths):
    layers = model._layers(fresh=True)
    model._paces(layers)
    network = torch.nn.Sequential(layers.body, layers.dropout, layers.head).to(DEVICE).train()
    optimiser = torch.optim.AdamW(p for p in network.parameters() if p.requires_grad)
    steps, targets = [], np.arange(len(paths)) % 2
    for x, y in batches(paths, targets, model.size_, model.batch, training=True):
        step(network, optimiser, x, y, bfloat16=model.precision == "mixed")
        steps.append(now())
    return (steps[-1] - steps[0]) / (len(steps) - 1) / model.batch


def run():
    with tempfile.TemporaryDirectory() as scratch:
        return rows_in(Path(scratch))


def rows_in(scratch):
    allocator.allow_tuning()  # as the command line does
    folder = data_folder() / "image/dermoscopy/ham10000/images"
    paths = sorted(map(str, folder.glob("*.jpg")))
    trainings = {
        "`transfer` (ConvNeXt-T)": (Transfer(start_size=1.0), 3),
        "`transfer` (ResNet-18)": (Transfer(backbone="resnet18.a1_in1k", start_size=1.0), 4),
        "`light-cnn`": (LightCnn(), 5),
        "`cnn`": (Cnn(), 20),
    }
    rows, precisions = [], ["float32", "bfloat16"][: 1 + has_bfloat16(DEVICE)]
    for (name, (model, steps)), precision in product(trainings.items(), precisions):
        if isinstance(model, Transfer):  # random weights take as long, and need no download
            torch.save(timm.create_model(model.backbone).state_dict(), scratch / "weights.pth")
            model.set_params(weights=str(scratch / "weights.pth"))
        model.set_params(
            epochs=1, sampling="none", precision=precision.replace("bfloat16", "mixed")
        )
        some = paths[: model.batch * (steps if DEVICE.type == "cpu" else 50)]
        ours, plain = our_seconds(model, some), plain_seconds(model, some)
        task = f"Training {name} on the {DEVICE.type.upper()} in {precision}, per image"
        rows.append(Row(task, ours * 1e3, plain * 1e3, "PyTorch loop", unit="ms"))
    X, y = make_classification(3252, 28, n_informative=12, n_classes=6, random_state=0)
    seconds = best_time(lambda: Dfnn(**Dfnn.presets["paper"]).fit(X, y), 1)
    return [*rows, Row("`dfnn`, 300 epochs on 3,252 synthetic rows of 28 columns", seconds)]
