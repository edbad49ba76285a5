"""What training either architecture hands to the export."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from stirwave.sensing.location_evidence import LocationSettings
from stirwave_models.loop import History


@dataclass(frozen=True, eq=False)
class Trained:
    network: nn.Module
    history: History
    settings: LocationSettings
    inputs: dict[str, np.ndarray]  # an example, whose first axis may have any length
    outputs: list[str]
