"""Reads simulated records back through the decoder, as a user of the logs would."""

import numpy as np

from stirwave.csi.decode import power_scale, rss_mw, unpack
from stirwave.csi.records import headers, stack_records
from stirwave.simulator import link_packets


def capture(scene, seconds, link=0):
    """Host times in seconds, headers, and CSI in sqrt(mW)."""
    pieces = list(link_packets(scene, link, seconds))
    rows = stack_records([record for piece in pieces for record in piece.records()])
    header, csi = headers(rows), unpack(rows)
    csi *= np.sqrt(power_scale(csi, rss_mw(header)))[:, None, None, None]
    return np.concatenate([piece.host_us for piece in pieces]) / 1e6, header, csi


def mean_db(csi):
    return 20 * np.log10(np.abs(csi[:, 0]).mean(0))
