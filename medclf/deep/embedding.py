"""A backbone's features of images, as they would reach a new last layer."""

from collections.abc import Sequence

import numpy as np
import torch

from medclf.core.options import Options
from medclf.core.parallel import core_count
from medclf.deep.backbones import adapted
from medclf.deep.cache import Decoder
from medclf.deep.devices import pick_device, placed, running
from medclf.deep.loop import in_passes
from medclf.deep.pictures import Pictures


class Embedder:
    """A backbone with its published weights, or with those of `options.weights`."""

    def __init__(self, backbone: str, decoder: Decoder, options: Options) -> None:
        self.decoder = decoder
        self._device, self._threads = pick_device(options.device), core_count(options.jobs)
        with running(self._threads):
            weights = options.weights and str(options.weights)
            network = adapted(backbone, decoder.size, 1, pretrained=True, weights=weights or None)
        placed(network, self._device)
        self._network = network.eval()

    def __call__(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        """The features (pictures, features) of pictures from `decoder`.

        They are computed in float32 on any hardware, so that a table is the same everywhere.
        """
        rows = np.arange(len(pixels))
        pictures = Pictures(
            pixels=np.stack(pixels), slots=rows, decoder=self.decoder, device=self._device
        )
        with running(self._threads):
            parts = in_passes(self._network.features, pictures, rows, mixed=False, views=1)
            return torch.cat([part[0] for part in parts]).float().numpy()
