"""The page of a diff."""
import pytest

from browser import browser, set_screen  # noqa: F401
from picture_support import fixture_open_page  # noqa: F401
from picture_support import STACKS, STACKS_AFTER, picture

pytestmark = pytest.mark.unsanitized


def test_comparison(open_page):
    page = open_page(STACKS, STACKS_AFTER)
    red, _, blue, _ = page.colour(0.2, 3)
    assert red > blue + 100
    red, _, blue, _ = page.colour(0.6, 3)
    assert blue > red + 50
    assert page.point(0.2, 3)[2] == "Total 25.00% → 45.00% (+20.00 points)"
    rows = page.rows("functions")
    assert rows["idle"] == ["0.00%", "−12.00", "0.00%", "−12.00"]
    assert set(list(rows)[:4]) == {"blend", "draw", "idle", "main"}
    assert page.find("#unseen").text == "12.00% is in stacks seen only before"
    assert page.point(0.95, 1)[0] == "main"
    page.find("#widths-before").click()
    assert page.point(0.95, 1)[:2] == ["idle", "Total 12.00% → 0.00% (−12.00 points)"]


def test_what_vanished_is_listed_by_the_size_of_its_change(open_page):
    page = open_page("app;old 50\napp;a 20\napp;b 20\napp;c 10\n",
                     "app;a 50\napp;b 35\napp;c 15\n")
    assert list(page.rows("functions")) == ["old", "a", "b", "c"]


def test_the_total_is_shown_and_absolute_shares_are_of_the_old_one(open_page):
    texts = "app;same 50\napp;slow 50\n", "app;same 50\napp;slow 150\n"
    page = open_page(*texts)
    assert page.texts("#summary b") == ["Total: 100 to 200 per run, +100.0%."]
    assert page.rows("functions")["same"][:2] == ["25.00%", "−25.00"]
    page = open_page(*texts, options=["--absolute"])
    assert "Shares are of the old total" in page.find("#summary").text
    assert {name: cells[:2] for name, cells in page.rows("functions").items()} == {
        "slow": ["150.00%", "+100.00"], "same": ["50.00%", "0.00"]}


@pytest.mark.parametrize("before, after, warning", [
    ("old;main;work 5\n", "new;main;work 5\n", "Renamed: 'old' is compared with 'new'."),
    ("app;a 5\n", "app;b 5\n", "No row is in both profiles: if commands or files were renamed")])
def test_pictures_have_the_warnings_of_the_table(open_page, tmp_path, before, after, warning):
    assert warning in open_page(before, after).find("#notices").text
    assert warning in picture(tmp_path, "svg", before, after).read_text()


def test_names_and_headings_have_room_at_every_width(open_page):
    page = open_page(STACKS, STACKS_AFTER)
    page.choose("parse")
    for width in 360, 600, 721, 800, 850, 960, 1001, 1280:
        set_screen(page.driver, width=width)
        for column in "total", "self-change":
            page.driver.execute_script(f"document.getElementById('sort-{column}').click()")
            cut, room, page_width = page.driver.execute_script("""
                const all = selector => [...document.querySelectorAll(selector)];
                return [all('th, th button, td.number').filter(e => e.scrollWidth > e.clientWidth)
                            .map(e => e.textContent),
                        Math.min(...all('th.name').map(e => e.clientWidth)),
                        document.documentElement.scrollWidth]""")
            assert (cut, room >= 150, page_width <= width) == ([], True, True), (width, room)
