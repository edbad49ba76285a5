import csv

from stirwave.storage import widar_facts
from stirwave.storage.widar import scan_tree


def touch(folder, *names, content=b"x"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def labels(tree):
    return {row.columns["take"]: row.gesture for row in tree.rows}


def test_one_name_means_different_gestures_by_date_and_user(tmp_path):
    expected = {
        "20181109/user2/user2-1-1-1-1": "push-pull",
        "20181121/user2/user2-1-1-1-1": "slide",
        "20181205/user2/user2-1-1-1-1": "draw-o",
        "20181205/user3/user3-1-1-1-1": "slide",
        "20181130_user5_10_11/user10/user10-6-2-3-12": "draw-zigzag",
        "20181109/user1/user1-5-1-1-1": "draw-zigzag-vertical",
    }
    touch(tmp_path, *(f"{take}-r{number}.dat" for take in expected for number in (1, 6)))
    tree = scan_tree(tmp_path, ".dat")
    assert labels(tree) == expected
    assert [link.name for link in tree.as_dataset(tmp_path).layout.links] == ["r1", "r6"]
    (inside,) = scan_tree(tmp_path / "20181205" / "user3", ".dat").rows
    assert (inside.gesture, inside.columns["room"]) == ("slide", "2")


def test_what_cannot_be_labelled_or_read_is_named(tmp_path):
    touch(tmp_path, "20181109/user1-1-1-1-1-r1.dat", "20181109/._user1-1-1-1-1-r1.dat", "notes.txt")
    touch(tmp_path, "20181109/user1-1-1-1-1-r2.dat", content=b"")
    touch(tmp_path, "20181109/user9-1-1-1-1-r1.dat", "20181116/user1-1-1-1-1-r1.dat", "log.dat")
    (tmp_path / "20181109" / "loop").symlink_to(tmp_path)
    tree = scan_tree(tmp_path, ".dat")
    assert list(labels(tree).values()) == ["push-pull"]
    causes = ["log.dat is not named", "r2.dat is empty", "user9 on 20181109", "user1 on 20181116"]
    assert all(cause in line for cause, line in zip(causes, tree.skipped, strict=True))


def test_with_no_date_it_labels_by_number_and_says_so(tmp_path, caplog):
    touch(tmp_path, "user1-1-1-1-1.mat", "userA-4-1-1-1-1-1e-07-100-20-100000-L0.mat")
    tree = scan_tree(tmp_path, ".mat")
    assert [row.gesture for row in tree.rows] == ["gesture-1", "gesture-4"]
    assert "cannot tell which gestures" in caplog.text
    assert not tree.links(6)[0].is_placed


def test_the_facts_equal_the_releases_table(shared_data):
    with (shared_data / "widar3-bvp" / "gestures-by-date.csv").open() as file:
        rows = list(csv.DictReader(file))

    def ours(name):
        return name.lower().replace("&", "-").replace("(h)", "").replace("(v)", "-vertical")

    table = {
        (r["date"], int(r["user"]), int(r["gesture_number"])): ours(r["gesture"]) for r in rows
    }
    assert table == widar_facts.GESTURES
    assert {row["date"]: int(row["room"]) for row in rows} == widar_facts.ROOMS
