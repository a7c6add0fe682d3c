"""Where the page leaves its user: the scrolling, the history and the focus."""
import pytest

from browser import browser, use_mouse, wait_for  # noqa: F401
from picture_support import fixture_open_page  # noqa: F401
from picture_support import DOWN, ENTER, ESCAPE, STACKS, STACKS_AFTER

pytestmark = pytest.mark.unsanitized

TOWER = ";".join(f"f{depth}" for depth in range(1, 23)) + " 1\n"


def test_the_subtree_of_a_frame_far_down_fills_the_view(open_page):
    page = open_page(TOWER)
    use_mouse(page.driver, page.place(0.3, 15), "down", "up")
    assert page.status()[0] == "f15"
    assert [page.point(0.5, row)[0] for row in (0, 3, 10)] == ["f12", "f15", "f22"]


def test_the_second_click_of_a_double_one_does_nothing(open_page):
    page = open_page("a;b;c;d;e;f;g;h;i;j;k;l 1\n")
    use_mouse(page.driver, page.place(0.2, 6), "down", "up", "down", "up")
    assert page.status()[0] == "f"


def test_back_undoes_zooms_and_nothing_else(open_page):
    page = open_page(STACKS)
    page.press(DOWN, ENTER, DOWN, ENTER, "d")
    page.search("alloc")
    page.find("#sort-self").click()
    kept = {"search": "alloc", "sort": "self", "theme": "dark"}
    for go, frame in (page.driver.back, "main"), (page.driver.back, "all"), (
            page.driver.forward, "main"):
        go()
        page.wait_for_frame(frame)
        assert kept.items() <= page.state().items()
        assert list(page.rows("functions")) == ["alloc"]

    # A zoom means something only in its own direction.
    page.press("i")
    page.driver.back()
    page.wait_for_frame("main")
    page.driver.back()
    page.wait_for_frame("all")
    page.find("#graph").send_keys("i", DOWN, ENTER)
    assert page.status()[0] == "alloc"
    page.driver.back()
    page.wait_for_frame("all")
    assert page.state() == {**kept, "view": "bottom-up"}

    page.driver.execute_script("location.hash = 'search=parse'")
    wait_for(page.driver, lambda: list(page.rows("functions")) == ["parse"])
    assert page.state() == {"search": "parse"}


def test_the_cursor_stays_on_its_frame_when_the_view_changes(open_page):
    page = open_page(STACKS, STACKS_AFTER)
    page.press(DOWN, DOWN)
    for key in "t", "w", "n", "i":
        page.press(key)
        assert (page.status()[0], page.focused()) == ("draw", "graph")


def test_the_focus_stays_on_its_control_or_row(open_page):
    page = open_page(STACKS, STACKS_AFTER)
    page.press(DOWN, ENTER)
    for control in "reset", "bottom-up", "top-down", "widths-before", "sort-name":
        page.find(f"#{control}").send_keys(ENTER)
        assert page.focused() == control

    page.find("#functions tr[tabindex]").send_keys(DOWN, ENTER)
    for key in "w", "i", "m", "0", "n":
        page.press(key)
        assert page.focused() == ["functions", "blend"]
    page.press(ENTER)
    page.find("#callers tr[tabindex]").send_keys(ENTER)
    assert page.focused() == ["callers", "main"]
    page.press("t")
    assert page.focused() == "graph"


def test_the_focus_follows_its_row_far_down_the_table(open_page):
    before = "".join(f"app;f{i} {200 - i}\n" for i in range(200))
    page = open_page(before, before.replace("f0 200", "f0 9000"), state="search=f19")
    page.find("#functions tr[tabindex]").send_keys(DOWN)
    focused = page.focused()
    page.press(ESCAPE)
    assert page.focused() == focused and len(page.rows("functions")) > 190
