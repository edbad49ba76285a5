"""The settings of a link's sender and card."""

from dataclasses import dataclass

from stirwave.layout import SPEED_OF_LIGHT_M_S
from stirwave_collector.channels import frequency_mhz


@dataclass(frozen=True)
class Radio:
    """Where the layout gives a link's rate, channel or width, that comes first."""

    rate_hz: float = 1000.0
    channel: int = 64
    width_mhz: int = 20
    streams: int = 1
    antennas: tuple[int, ...] = (0, 1, 2)
    power_dbm: float = 15.0
    snr_db: float = 30.0  # the best that sender and card reach, however strong the signal
    loss: float = 0.005  # on the air, so the counter does not show it; 1 is a dead link
    host_loss: float = 0.0  # after the driver has counted the record
    jitter: float = 0.01  # of each packet's time, as a share of the interval; up to 1
    quarter_turns: bool = False  # phase jumps between the antennas, as at 2.4 GHz
    restarts: int = 0  # each gives the sender's chains new gains, and the card's clock a new start

    @property
    def wavelength_m(self) -> float:
        return SPEED_OF_LIGHT_M_S / (frequency_mhz(self.channel) * 1e6)
