import pytest

from stirwave.errors import UserError
from stirwave.site.file import load_site
from stirwave.site.text import layout_text

CLEAN = """version = 1
[grid]
columns = 2
rows = 1
[zones]
"By the Sofa" = [2]
[[links]]
name = "Hall"
rate_hz = 100
[[models]]
path = 'models/mine.onnx'
"""


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "kitchen.toml").write_bytes(text.encode())
        return load_site(tmp_path / "kitchen.toml")

    return load_text


def test_paths_are_relative_to_the_file_which_names_the_site(load, tmp_path):
    site = load(CLEAN)
    assert (site.name, site.models[0].path) == ("kitchen", str(tmp_path / "models/mine.onnx"))
    assert load(layout_text(site.layout)).layout == site.layout


def test_a_folder_stands_for_its_site_file(tmp_path):
    (tmp_path / "site.toml").write_text(CLEAN)
    assert load_site(tmp_path).path == tmp_path / "site.toml"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \t\r\r\n\n"),
        CLEAN.replace("[grid]", "[Grid]").replace("name", "NAME").replace("zones", "Zones"),
        CLEAN.replace("models/", "models\\"),
    ],
)
def test_a_file_as_windows_saves_it_means_the_same(load, text):
    assert load(text) == load(CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("rate_hz", "rate"), r"links\[1\].rate: unknown key"),
        (CLEAN.replace("100", "nan"), r"links\[1\].rate_hz"),
        (CLEAN.replace("[2]", "[3]"), "must list cells from 1 to 2"),
        (CLEAN + "[[links]]\nname = 'Hall'", "two links are named 'Hall'"),
        (CLEAN.replace("version = 1", "version = 2\nnew = 1"), "newer stirwave"),
        (CLEAN.replace("rows = 1", "rows = 9999"), "over the limit"),
        ("My kitchen\n" + CLEAN, "not a valid site file.*line 1"),
        ("a = " + "[" * 100_000, "not a valid site file"),
        ("", "links: must be given"),
        (CLEAN.replace("[[links]]", "[[link]]"), "link: unknown key"),
        (CLEAN.replace("[[links]]", "[links]"), "links: must be a list.*double brackets"),
        (CLEAN.replace("models/", "~nobody-here/"), "no home folder ~nobody-here"),
    ],
    ids=range(12),
)
def test_a_wrong_file_names_the_cause(load, text, cause):
    with pytest.raises(UserError, match=cause):
        load(text)
