"""Signal enhancement networks, which remove spectral leakage from Doppler frames."""
