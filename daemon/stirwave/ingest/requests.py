"""What other threads may ask of the daemon. Each request is answered through a future."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CalibrateRequest:
    """Take a new baseline. The answer, None, comes when calibration has started."""


@dataclass(frozen=True)
class CaptureRequest:
    """Keep every link's records from now on. The answer is bytes for `capture.unpack`."""

    seconds: float


Request = CalibrateRequest | CaptureRequest
