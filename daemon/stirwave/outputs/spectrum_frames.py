"""Packs one link's block of Doppler spectra for the page, at one byte a value."""

import struct

import numpy as np

from stirwave.sensing.spectra import LatestSpectra

# The first and last frame's time; the largest raw and enhanced magnitude; frames; bins;
# the link that is shown; and the number of links that could be.
_HEADER = struct.Struct("<ddffHHHH")


def pack_spectra(block: LatestSpectra, link: int | None) -> bytes:
    """The header, uint16 [links], then uint8 [1 or 2, frames, bins]: raw, and enhanced if any.

    A link that has no spectra gives way to the first that has.
    """
    row = block.links.index(link) if link in block.links else 0
    planes = np.array([each[row] for each in (block.raw, block.enhanced) if each is not None])
    peaks = np.maximum(planes.max(axis=(1, 2), keepdims=True), 1e-30)
    # The square root spends more of the 256 levels on faint traces.
    levels = np.sqrt(np.maximum(planes, 0) / peaks) * 255 + 0.5
    sizes = (*planes.shape[1:], block.links[row], len(block.links))
    header = _HEADER.pack(block.t[0], block.t[-1], peaks.item(0), peaks.item(-1), *sizes)
    links = struct.pack(f"<{len(block.links)}H", *block.links)
    return header + links + levels.astype(np.uint8).tobytes()
