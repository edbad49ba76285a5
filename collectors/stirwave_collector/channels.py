"""Wi-Fi channels and their centre frequencies."""


def channel_number(mhz: int) -> int:
    if mhz == 2484:
        return 14
    base_mhz = 5000 if mhz > 5000 else 2407
    return max(0, (mhz - base_mhz) // 5)


def frequency_mhz(channel: int) -> int:
    return 2484 if channel == 14 else (2407 if channel < 14 else 5000) + 5 * channel
