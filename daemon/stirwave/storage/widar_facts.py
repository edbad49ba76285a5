"""Facts about the Widar3.0 release (Zheng and others): its layout, and what its numbers mean."""

from stirwave.layout import Link

_RECEIVERS_M = (
    (0.455, -0.455),
    (1.365, -0.455),
    (2.0, 0.0),
    (-0.455, 0.455),
    (-0.455, 1.365),
    (0.0, 2.0),
)
LINKS = tuple(
    Link(name=f"r{number}", channel=165, rate_hz=1000, tx_m=(0.0, 0.0), rx_m=rx_m)
    for number, rx_m in enumerate(_RECEIVERS_M, 1)
)
LOCATIONS_M = {
    1: (1.365, 0.455),
    2: (0.455, 0.455),
    3: (0.455, 1.365),
    4: (1.365, 1.365),
    5: (0.91, 0.91),
    6: (2.275, 1.365),
    7: (2.275, 2.275),
    8: (1.365, 2.275),
}
ORIENTATIONS_DEG = {1: -90.0, 2: -45.0, 3: 0.0, 4: 45.0, 5: 90.0}

# A drawn shape lies in the horizontal plane unless its name says otherwise.
_STROKES = ("push-pull", "sweep", "clap", "slide")
_SHAPES = ("draw-o", "draw-zigzag", "draw-n", "draw-triangle", "draw-rectangle")
_UPRIGHT = ("draw-o-vertical", "draw-zigzag-vertical", "draw-n-vertical")
_DIGITS = tuple(f"draw-{digit}" for digit in "1234567890")
USUAL_GESTURES = _STROKES + _SHAPES[:2]

# The date, the room, the users, and their gestures in the order of the numbers.
_RECORDINGS = (
    ("20181109", 1, (1, 2, 3), _STROKES + _UPRIGHT[1:]),
    ("20181112", 1, (1, 2), _DIGITS),
    ("20181115", 1, (1,), _STROKES[:3] + _UPRIGHT),
    ("20181117", 2, (4,), _STROKES[:3] + _UPRIGHT),
    ("20181118", 2, (2, 3), _STROKES[:3] + _UPRIGHT),
    ("20181121", 1, (1, 2, 3), _STROKES[3:] + _SHAPES),
    ("20181127", 2, (2, 5), _STROKES[3:] + _SHAPES),
    ("20181128", 2, (6,), _STROKES[:3] + _SHAPES[:3]),
    ("20181130", 1, (5, *range(10, 18)), _STROKES + _SHAPES),
    ("20181204", 2, (1,), _STROKES + _SHAPES),
    ("20181205", 2, (2,), _SHAPES),
    ("20181205", 2, (3,), _STROKES[3:] + _SHAPES),
    ("20181208", 2, (2,), _STROKES),
    ("20181208", 2, (3,), _STROKES[:3]),
    ("20181209", 2, (2,), _STROKES[:1]),
    ("20181209", 2, (6,), USUAL_GESTURES),
    ("20181211", 3, (3, 7, 8, 9), USUAL_GESTURES),
)
ROOMS = {date: room for date, room, _, _ in _RECORDINGS}
GESTURES = {
    (date, user, number): name
    for date, _, users, names in _RECORDINGS
    for user in users
    for number, name in enumerate(names, 1)
}
