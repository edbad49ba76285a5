from stirwave.sensing.zones import Zones


def reports(images, unseen=()):
    zones = Zones({"desk": (1, 2)})
    events = [event for t, cells in enumerate(images) for event in zones.update(t, cells, unseen)]
    return [(event.t, event.state, event.count) for event in events]


def test_a_change_must_last_for_two_images():
    images = [[], [1], [], [], [2], [1], [1, 2, 3], [1, 2], [3], [1], [3], []]
    assert reports(images) == [
        (0, "vacant", 0),
        (5, "occupied", 1),
        (7, "occupied", 2),
        (11, "vacant", 0),
    ]


def test_an_unsteady_count_still_makes_a_zone_occupied():
    assert reports([[], [1], [1, 2], [1], [1, 2]]) == [(0, "vacant", 0), (2, "occupied", 2)]


def test_a_zone_with_a_cell_out_of_sight_is_never_vacant():
    assert reports([[], [3], [1], [], []], unseen=[2]) == [
        (0, "unknown", 0),
        (2, "occupied", 1),
        (3, "unknown", 0),
    ]
