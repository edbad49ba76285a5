import re
from pathlib import Path

import pytest

from stirwave.site.file import load_site

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
TABLES = [
    pytest.param(block, id=page.stem)
    for page in PAGES
    for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), page
            assert not anchor or anchor in anchors(target), page


@pytest.mark.parametrize("block", TABLES)
def test_an_example_of_a_site_file_is_valid(tmp_path, block):
    (tmp_path / "site.toml").write_text(block + '[[links]]\nname = "added"')
    assert load_site(tmp_path / "site.toml").links[-1].name == "added"
