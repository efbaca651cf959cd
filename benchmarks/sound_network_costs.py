"""Size, multiply-adds and CPU time a picture, for the table of networks in docs/sound-accuracy.md.

None depends on the values of the weights, so they are random and nothing is downloaded.
"""

import torch
from harness import best_and_cpu_time, rounded
from torch.utils.flop_counter import FlopCounterMode

from medclf.deep.backbones import adapted
from medclf.deep.devices import placed, running
from medclf.deep.light import LightCnn, published_cnn, residual_cnn

SIZE, PUBLISHED_SIZE, BATCH = (64, 224), (224, 224), 8
BACKBONES = (
    "shufflenet_v2_x1_0",
    "mobilenetv2_100",
    "resnet18",
    "convnext_tiny",
    "alexnet",
    "vgg16",
)


def cells(network, size):
    network, pictures = placed(network, torch.device("cpu")).eval(), torch.rand(BATCH, 1, *size)
    with FlopCounterMode(display=False) as counter:
        network(pictures[:1])
    found = (
        sum(parameter.numel() for parameter in network.parameters()) / 1e6,
        sum(weights.nbytes for weights in network.state_dict().values()) / 1e6,
        counter.get_total_flops() / 2e6,
        best_and_cpu_time(lambda: network(pictures))[1] / BATCH * 1e3,
    )
    return " | ".join(map(rounded, found))


if __name__ == "__main__":
    print("Network | million parameters | MB | million multiply-adds | ms")
    with running(1), torch.no_grad():
        print("light-cnn |", cells(residual_cnn(2, width=LightCnn.width, dropout=0), SIZE))
        print("published |", cells(published_cnn(PUBLISHED_SIZE, 2, dropout=0), PUBLISHED_SIZE))
        for name in BACKBONES:
            print(name, "|", cells(adapted(name, SIZE, 2, pretrained=False), SIZE))
