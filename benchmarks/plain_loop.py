"""The peer of the networks' benchmarks: training as PyTorch's tutorials show it."""

import time

import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from medclf.deep.devices import pick_device

DEVICE = pick_device(None)
VARIED = [
    v2.RandomAffine(180, translate=(0.08, 0.08), scale=(0.77, 1.3)),
    v2.RandomHorizontalFlip(),
    v2.RandomVerticalFlip(),
    v2.ColorJitter(0.25, 0.25, 0.25),
]


class Files(Dataset):
    def __init__(self, paths, targets, size, changes):
        self.paths, self.targets = paths, targets
        scaled = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
        normalised = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        self.transform = v2.Compose([v2.Resize(size), *changes, *scaled, normalised])

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB")), self.targets[index]


def batches(paths, targets, size, batch, *, training):
    workers = 0 if DEVICE.type == "cpu" else 4  # on the CPU they would take the network's cores
    files = Files(paths, targets, size, VARIED if training else [])
    return DataLoader(files, batch, shuffle=training, num_workers=workers)


def now():
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


def step(network, optimiser, x, y, *, bfloat16=False):
    optimiser.zero_grad()
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=bfloat16):
        loss = torch.nn.functional.cross_entropy(network(x.to(DEVICE)), y.to(DEVICE))
    loss.backward()
    optimiser.step()
