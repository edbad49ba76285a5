"""Measures each receiver's antenna array from people who stood in known cells.

For each direction that the antennas might line up in, and each pair of phases that their chains
might add, we ask how well the sway of a lone person points at that person's cell. Every session
may have its own quarter turns. The result is kept only if it helps on takes that it has not seen:
it does not where the antennas are not in a line, or where their phases jump between packets.
"""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from stirwave.csi.records import ANTENNAS
from stirwave.features import bearings
from stirwave.features.bearings import DEGREES, SIGNATURE_VECTORS, TURNS, AntennaArray
from stirwave.features.shadows import size
from stirwave.features.sway import delayed, group_delay_ns
from stirwave.layout import Grid, Link
from stirwave.sensing.location_evidence import PhaseReader
from stirwave_models.location.samples import Sample

log = logging.getLogger(__name__)

_MIN_SAMPLES, _MAX_SAMPLES = 10, 400
_MIN_GAIN = 0.5  # nats on a lone person's cell
_AXES_DEG = np.arange(0, 360, 15.0)
_LEADS_NS = np.arange(-5, 25, 2.5)  # of the line of sight, over the channel's mean delay
_USUAL_LEAD_NS = 7.5
_STEPS_RAD = np.arange(8) * np.pi / 16
_OFFSETS_RAD = np.array([(a, 0, c) for a in _STEPS_RAD for c in _STEPS_RAD])
_CHAINS = (np.exp(1j * _OFFSETS_RAD)[:, None] * TURNS).astype(np.complex64)  # [offsets, turns, 3]


def measure_arrays(
    train: Sequence[Sample], validation: Sequence[Sample], links: Sequence[Link], grid: Grid
) -> dict[int, AntennaArray]:
    """By link index. Empty where bearings do not help."""
    arrays = {}
    for index, link in enumerate(links):
        alone = [each for each in train if len(each.cells) == 1 and each.phases.usable[index]]
        if link.is_placed and len(alone) >= _MIN_SAMPLES:
            alone = alone[:: -(-len(alone) // _MAX_SAMPLES)]
            arrays[index] = _Receiver(alone, index, link, grid).measure()
    reader = PhaseReader(arrays, links, grid)
    gains = []
    for sample in validation:
        if len(sample.cells) == 1:
            evidence = reader.cell_evidence(sample.phases)
            gains.append(evidence[sample.cells[0] - 1] - logsumexp(evidence, b=1 / len(evidence)))
    if not gains or np.mean(gains) < _MIN_GAIN:
        log.info("Bearings do not help in this room, so the model goes by shadows alone.")
        return {}
    odds = np.exp(np.mean(gains))
    log.info(f"Bearings from {len(arrays)} links make the right cell {odds:.1f} times as likely.")
    return arrays


class _Receiver:
    def __init__(self, samples: Sequence[Sample], index: int, link: Link, grid: Grid) -> None:
        self._link = link
        self._channel = np.array([sample.phases.channel[index] for sample in samples])
        self._ambient = np.array([sample.phases.ambient[index] for sample in samples])
        self._modes = np.array([sample.phases.modes[index] for sample in samples])
        self._points_m = grid.centres_m()[[sample.cells[0] - 1 for sample in samples]]
        self._sessions = np.unique([str(each.session) for each in samples], return_inverse=True)[1]

    def measure(self) -> AntennaArray:
        mean_ns = float(np.median(group_delay_ns(self._channel)))
        axis_deg = max(_AXES_DEG, key=lambda axis: self._fit(axis, mean_ns - _USUAL_LEAD_NS)[0])
        delay_ns = max(mean_ns - _LEADS_NS, key=lambda delay: self._fit(axis_deg, delay)[0])
        _, offsets, turns = self._fit(axis_deg, delay_ns)

        chains = _CHAINS[offsets, turns[self._sessions]].repeat(DEGREES, 1)
        ambient = bearings.unit(bearings.reduced(delayed(self._ambient, -delay_ns))) / chains
        _, strengths, vectors = np.linalg.svd(ambient / np.sqrt(len(ambient)), full_matrices=False)
        signature = (strengths[:, None] * vectors)[:SIGNATURE_VECTORS].ravel()
        return AntennaArray(
            axis_deg=axis_deg,
            offsets_rad=tuple(_OFFSETS_RAD[offsets, ::2].round(4)),
            delay_ns=round(delay_ns, 1),
            signature=tuple((round(z.real, 4), round(z.imag, 4)) for z in signature.tolist()),
        )

    def _fit(self, axis_deg: float, delay_ns: float) -> tuple[float, int, np.ndarray]:
        """The best log-likelihood, the index of its offsets, and each session's turns."""
        shift_ns = np.array(-delay_ns)
        unknown = bearings.unknown_directions(delayed(self._channel, shift_ns))
        modes = bearings.without(bearings.reduced(delayed(self._modes, shift_ns)), unknown)
        modes /= size(size(modes))[:, None, None]
        echoes = bearings.echo(self._link, axis_deg, self._points_m)

        def power_along_echo(vectors: np.ndarray) -> np.ndarray:
            """[samples, vectors, 9] to [samples, offsets x turns]"""
            products = vectors * echoes.conj()[:, None]
            by_antenna = products.reshape(*vectors.shape[:2], ANTENNAS, DEGREES).sum(3)
            return (np.abs(by_antenna @ _CHAINS.reshape(-1, ANTENNAS).conj().T) ** 2).sum(1)

        odds = bearings.echo_odds(power_along_echo(modes), 1 - power_along_echo(unknown))
        membership = np.eye(self._sessions.max() + 1)[self._sessions]
        by_session = (membership.T @ np.log1p(odds)).reshape(-1, *_CHAINS.shape[:2])
        totals = logsumexp(by_session, 2).sum(0)
        offsets = int(totals.argmax())
        return totals[offsets], offsets, by_session[:, offsets].argmax(1)
