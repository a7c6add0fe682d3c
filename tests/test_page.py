"""The HTML page, driven in browsers."""
import re

import pytest

from browser import browser, console_errors, set_screen, wait_for  # noqa: F401
from picture_support import fixture_open_page  # noqa: F401
from picture_support import (BACKSPACE, DOWN, ENTER, ESCAPE, LEFT, ODD_NAMES, ODD_STACKS, RIGHT,
                             STACKS, UP, Page, folded, picture, random_stacks)

pytestmark = pytest.mark.unsanitized


@pytest.mark.firefox
def test_frames_are_as_wide_as_their_shares_and_zoom_is_kept_in_the_address(open_page):
    page = open_page(STACKS)
    assert page.point(0.87, 1)[:2] == ["main", "Total 88.00% · 88"]
    assert page.point(0.89, 1)[0] == "idle"
    assert page.point(0.89, 2) == []
    assert page.point(0.49, 2) == ["parse", "Total 50.00% · 50", "Self 5.00% · 5"]
    assert page.point(0.51, 2, click=True)[0] == "draw"
    page.reload()
    assert page.point(0.70, 3)[:3] == ["blend", "inlined", "Total 25.00% · 25"]
    assert page.point(0.73, 3)[0] == "alloc"
    page.driver.back()
    page.wait_for_frame("all")


def test_an_address_suits_another_profile_as_far_as_it_can(open_page):
    page = open_page(STACKS)
    page.point(0.6, 3, click=True)
    state = page.driver.current_url.split("#")[1]
    assert open_page("a;b 9\nmain;draw;blend 1\n", state=state).status()[0] == "blend"
    assert open_page("a;b 9\nmain;draw;other 1\n", state=state).status()[0] == "draw"
    nonsense = "zoom=%&event=x&sort=-&skip=-1&merge=1&function=2&search=(&widths=before&view=9"
    assert open_page(STACKS, state=nonsense).status() == ["all", "Total 100.00% · 100"]


def test_search_counts_each_stack_once(open_page):
    page = open_page(STACKS)
    plain = page.colour(0.2, 2)
    page.press("r")
    for text, share in [("PARSE|alloc", "60.00% matched, in 2 names"), ("zzz", "No match"),
                        ("^par", "50.00% matched")]:
        page.press(ESCAPE, "/", text)
        assert page.find("#matched").text.startswith(share)
    assert list(page.rows("functions")) == ["parse"]
    assert page.colour(0.2, 2) != plain
    assert page.colour(0.2, 2)[3] == 255 > page.colour(0.6, 2)[3]


def test_inversion_and_merged_calls(open_page):
    page = open_page(STACKS)
    page.find("#bottom-up").click()
    page.press(DOWN)
    assert page.status()[0] == "alloc"
    assert page.point(0.39, 1) == ["alloc", "Share 40.00% · 40"]
    assert [page.point(0.35, row)[:1] for row in (2, 3, 4)] == [["draw"], ["main"], []]
    page.choose("alloc")
    page.find("#merge").click()
    assert page.point(0.74, 1) == ["parse", "Share 30.00% · 30"]
    page.press("i")
    page.choose("parse")
    page.press("m")
    assert page.status() == ["parse", "Total 50.00% · 50"]


def test_keyboard(open_page):
    page = open_page(STACKS)
    page.press(DOWN, DOWN, RIGHT, RIGHT, LEFT, DOWN)
    assert page.status()[0] == "blend"
    page.press(UP, ENTER)
    assert page.rows("callees") == {"blend (inlined)": ["25.00%"], "alloc": ["10.00%"]}
    page.press(BACKSPACE)
    assert page.status()[0] == "main"
    page.press("0", "t", "?")
    assert page.status()[0] == "all"
    assert page.find("#help").is_displayed() and not page.find("#panels").is_displayed()
    page.press(ESCAPE, "t")
    page.find("#functions tr[tabindex='0']").send_keys(DOWN, DOWN)
    page.press(ENTER)
    assert page.find("#chosen .name").text == "alloc"


def test_table_and_calls_agree_with_the_stacks(open_page):
    stacks = random_stacks(300, names=6, seed=1)
    page = open_page(folded(stacks))

    def share(wanted):
        return 100 * sum(w for s, w in stacks.items() if wanted(s)) / sum(stacks.values())

    def assert_rows(table, *columns):
        rows = page.rows(table)
        assert len(rows) == 6 + (table == "callers")
        for name, cells in rows.items():
            assert [float(cell[:-1]) for cell in cells] == pytest.approx(
                [share(lambda stack: column(name, stack)) for column in columns], abs=0.0051)

    assert_rows("functions", lambda name, s: name in s, lambda name, s: name == s[-1])
    page.choose("f3")
    assert_rows("callers", lambda name, s: (name, "f3") in zip(s, s[1:]))
    assert_rows("callees", lambda name, s: ("f3", name) in zip(s, s[1:]))


def test_sorting_and_options(open_page):
    blend = "blend (inlined)"
    page = open_page(STACKS, options=["--order", "self", "--percent-limit", "20"])
    assert list(page.rows("functions")) == ["alloc", blend, "parse", "draw", "main"]
    assert page.point(0.95, 1)[0] == "1 frame too narrow to draw"
    page.find("#sort-total").click()
    assert list(page.rows("functions")) == ["main", "parse", "alloc", "draw", blend]
    page.find("#sort-name").click()
    page.find("#sort-name").click()
    assert list(page.rows("functions")) == ["parse", "main", "draw", blend, "alloc"]

    page = open_page(STACKS, options=["--focus", "draw"])
    assert page.status() == ["all", "Total 35.00% · 35"]
    assert page.texts("#notices li") == ["Filters leave 35.00% of the profile."]
    assert open_page(STACKS, options=["--focus", "absent"]).find("#empty").is_displayed()


def test_dark_mode_and_a_narrow_screen(open_page):
    def is_dark():
        colour = page.find("body").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0]) < 128

    page = open_page(STACKS)
    light_frame = page.colour(0.2, 2)
    assert not is_dark()
    set_screen(page.driver, width=360, scheme="dark")
    wait_for(page.driver, lambda: is_dark() and page.find("#canvas").rect["width"] < 360)
    assert sum(page.colour(0.2, 2)) < sum(light_frame)
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 360
    page.press("d")
    page.reload()
    assert not is_dark()


@pytest.mark.firefox
def test_names_stay_text(open_page):
    page = open_page(ODD_STACKS, options=["--full-names"])
    assert list(page.rows("functions")) == list(ODD_NAMES.values())
    assert page.point(0.01, 2, click=True)[0] == next(iter(ODD_NAMES))
    assert page.driver.title.endswith("bpfprof")
    assert page.texts("img, body script:not(#profile)") == []


def test_the_policy_allows_no_more_code_and_no_requests(open_page):
    driver = open_page(STACKS).driver
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []
    assert driver.execute_async_script("""
        const done = arguments[0], refused = new Set();
        addEventListener('securitypolicyviolation', event => {
            if (refused.add(event.effectiveDirective).size === 4)
                done([...refused].sort());
        });
        fetch('data:,x').catch(() => {});
        document.body.setAttribute('style', 'color: red');
        try { document.body.innerHTML = '<b>'; } catch {}
        const script = document.createElement('script');
        script.text = trustedTypes.createPolicy('test', { createScript: s => s }).createScript('1');
        document.body.append(script);
        """) == ["connect-src", "require-trusted-types-for", "script-src-elem", "style-src-attr"]
    assert console_errors(driver)


def test_narrow_frames_can_be_spread_out(open_page):
    page = open_page("wide 99000\n" + "".join(f"thin{i:02} 10\n" for i in range(100)))
    assert page.point(0.995, 1, click=True)[:2] == [
        "100 frames too narrow to draw", "Together 1.00%"]
    assert page.point(0.505, 1)[0] == "thin50"
    page.press(BACKSPACE)
    assert page.point(0.505, 1)[0] == "wide"


def test_many_stacks_and_deep_ones(open_page):
    deep = ";".join(f"d{i}" for i in range(4096))
    many = "".join(f"m{i % 10};n{i % 1000};leaf{i} 1\n" for i in range(100_000))
    page = open_page(f"{many}{deep} 300000\n", state="search=leaf")
    assert page.find("#matched").text == "25.00% matched, in 100,000 names"
    page.driver.execute_script("document.getElementById('graph').scrollTop = 4090 * 20")
    wait_for(page.driver, lambda: page.point(0.3, 0))
    assert page.point(0.3, 1, click=True)[0].startswith("d40")
    zoomed = page.status()
    page.reload()
    assert page.status() == zoomed
    page.press("i")
    assert page.point(0.3, 1)[0] == "d4095"
    assert page.point(0.9, 1)[0] == "100,000 frames too narrow to draw"


def test_inside_a_frame(browser, tmp_path):  # noqa: F811
    picture(tmp_path, "html", STACKS)
    outer = tmp_path / "outer.html"
    outer.write_text('<iframe sandbox="allow-scripts" src="picture.html#view=bottom-up"></iframe>')
    page = Page(browser, outer)
    steps = browser.execute_script("return history.length")
    browser.switch_to.frame(0)
    page.wait_until_drawn()
    page.find("#graph").send_keys(DOWN, ENTER)
    assert page.status()[0] == "alloc"
    assert "zoom=" in browser.execute_script("return location.hash")
    assert browser.execute_script("return history.length") == steps


def test_a_file_that_is_cut_short_says_so(browser, tmp_path):  # noqa: F811
    path = picture(tmp_path, "html", STACKS)
    whole = path.read_text()
    for damaged in whole[:-200], whole.replace('"gzip":"H4sI', '"gzip":"AAAA'):
        path.write_text(damaged)
        assert "cut short or damaged" in Page(browser, path).find("#notices").text


def test_weights_of_any_size_are_exact(open_page):
    for weight in 255, 256, 65_536, 2**32, 2**50:
        page = open_page(f"a;b {weight}\na;c {3 * weight}\n")
        assert page.rows("functions") == {"c": ["75.00%"] * 2, "b": ["25.00%"] * 2}
    assert page.status()[1] == "Total 100.00% · 4.50 P"
