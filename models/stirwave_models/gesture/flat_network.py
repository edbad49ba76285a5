"""The network in models that release 0.1.0 made from spectra, so that `--from` can open them.

Each link's level and shape go straight to the layer that joins the links.
"""

import torch
from torch import Tensor

from stirwave.features.bands import BANDS
from stirwave.inference.gesture import STEP_FRAMES
from stirwave_models.gesture.network import Layer, StreamNet

_FLOOR = 1e-9
_FAINT = 0.02  # of a spectrum's mean; what lies below is a room's noise


class FlatNet(StreamNet):
    def __init__(self, links: int, values: int, labels: int, width: int) -> None:
        super().__init__(links, values, labels, width)
        del self.read
        self.join = Layer(links * (2 * BANDS + 2), width, STEP_FRAMES, stride=STEP_FRAMES)

    def compress(self, frames: Tensor) -> Tensor:
        bands = frames.transpose(1, 2)
        mean = bands.mean(3, keepdim=True)
        heard, mean = mean.sign(), mean + _FLOOR
        shape, level = bands / mean, mean.log() / 2 + 4.5
        logs = (shape + _FAINT).log() * (heard / 2)
        inputs = torch.cat([shape.sqrt() - heard, logs, level * heard, heard], 3)
        return inputs.flatten(2).transpose(1, 2)

    def embed(self, inputs: Tensor) -> Tensor:
        return self.join(inputs)
