"""The ambient baseline: what each link measures in the empty room, for each packet shape."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Ambient:
    link: str
    shape: int  # a key from csi.shape
    amplitude: np.ndarray  # float32 [90] in sqrt(mW), 0 where an antenna is absent


@dataclass(frozen=True, eq=False)
class Baseline:
    ambients: tuple[Ambient, ...]
